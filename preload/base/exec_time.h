/* When this image began, which is before the loader and other libraries' constructors ran. */
#pragma once

#include <stdint.h>

/* Call it first, as early as may be: the time until exec_time_ns() is not waited for twice. */
void exec_time_prepare(void);

/* On the trace's clock, which must have been started. */
uint64_t exec_time_ns(void);
