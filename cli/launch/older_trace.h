/* What a directory holds before a run, and moving a trace out of it. */
#pragma once

#include <stdbool.h>

/* Prints nothing, whatever else is there. */
bool older_trace_is_in(const char *directory);

/* Returns 1 if it holds a trace, 0 if nothing that matters, or a negative errno
 * after saying what else is there. */
int older_trace_find(const char *directory);

/* Moves the trace to the first free name of DIR.1, DIR.2, ... The directory itself
 * stays: it may be a mount point, or somebody's working directory. Returns 0, or a
 * negative errno after printing the cause. */
int older_trace_move_aside(const char *directory);
