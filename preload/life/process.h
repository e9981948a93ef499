/* The life of a traced process: its start, and that of each forked child. */
#pragma once

#include "preload/base/process_state.h"
#include "preload/life/thread.h"

/* Makes no system call, so that it may be asked under any filter. */
bool process_is_to_stay_untraced(void);

/* Starts tracing an unset process, with the caller as its first thread.
 * Signals must be blocked. */
void process_start(void);

/* For a new child, in case the kernel has wiped nothing. */
void process_notice_fork(void);
