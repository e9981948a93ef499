/* Changing what all the streams of a process say about it, after some were written. */
#pragma once

#include "writer/stream.h"

/* In a guarded section: runs `change`, which may alter `identity` or the notes, while
 * no thread drains, and has every stream.json follow. If the process's directory
 * is gone, `home->directory` is a negative errno. */
void renaming_run(void (*change)(const struct stream_home *home, void *argument), void *argument);
