/* A seccomp filter may kill the process for a system call of the tracer's. So
 * the filter is read before it is installed and, unless it allows them all, the
 * trace ends there. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/* Just before the program installs `filter`, or strict mode if `is_strict`. */
void sandbox_prepare(bool is_strict, const struct sock_fprog *filter);
