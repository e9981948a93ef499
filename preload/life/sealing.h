/* Finishing the streams of all threads at once. For guarded sections. */
#pragma once

#include "preload/life/thread.h"
#include "writer/stream.h"

/* How long a thread that is stuck in a write may hold up the end. What is then
 * left in its ring is for `ovnitrace repair`. */
enum { SEALING_PATIENCE_MS = 10000 };

/* `home` is as home_open() left it, even if that failed. `own` closes the caller's
 * stream. Unless the seal is `final`, the threads go on recording. Returns whether
 * nothing is left for a repair, in which case the rings' file is gone. */
bool sealing_close_all(const struct stream_home *home, struct thread *self, struct closing own,
		       bool final);
