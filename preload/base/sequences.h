/* The area in which the kernel looks for a thread's restartable sequence. glibc registers one
 * from 2.35; before that the tracer does. A thread can have only one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns whether the calling thread can have them. */
bool sequences_begin(void);

/* Whether sequences_begin() asks the kernel. */
bool sequences_need_registering(void);

/* Makes way for the program's own area. Returns whether the slot is void now. */
bool sequences_unregister(void);
