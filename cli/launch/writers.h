/* Whether any process still writes to a trace, or is about to. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Returns true once none does. Processes that are just ending get a moment to do so.
 * Otherwise `writer` is one of them, or 0 if none can be named. */
bool writers_await_none(const char *trace, pid_t *writer);
