/* abort() may restore the default action of SIGABRT from inside libc, and so kill
 * without our handler: if the signal is ignored, and from glibc 2.41 if it is blocked.
 * malloc, fortify and assert reach it through no symbol that could be wrapped. So the
 * target of its call of raise() is changed, in this process's copy of the code. */
#pragma once

#include <stdbool.h>

bool abort_raises_while_blocked(void);

/* From now on abort() calls `prepare` before it raises the signal, unless the kernel
 * refuses the change. For guarded sections, or with signals blocked. */
void abort_intercept(void (*prepare)(void));
