/* The descriptors that `run` inherits are the command's. A copy of ours would keep a
 * pipe open, or a lock held, after the command has closed it. */
#pragma once

#include <stdbool.h>

/* Keeps our own files off the numbers 0 to 2, which stay closed for the command. */
void descriptors_fill_standard(void);

/* Closes what we inherited. If there is no way back to stderr, and we will have a
 * report to print there, it stays open. */
void descriptors_release(bool needs_stderr);

/* Opens stderr again; if nobody reads it any more, the terminal. */
void descriptors_regain_stderr(void);
