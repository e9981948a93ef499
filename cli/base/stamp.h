/* Tells an output of ours that nobody has changed, a file or a directory, from anything else. */
#pragma once

#include <stdbool.h>

void stamp_put(const char *path);
/* Whether it is as it was stamped, or is an empty directory. */
bool stamp_allows_replacing(const char *path);
