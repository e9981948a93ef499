/* A seccomp filter may kill the process for a system call of the tracer's. So
 * the filter is read before it is installed and, unless it is sure to allow them
 * all, the trace ends there, for the process and its descendants. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/* Just before the program installs `filter`, or strict mode if `is_strict`. */
void sandbox_prepare(bool is_strict, const struct sock_fprog *filter);

/* Just before any prctl() of the program's, some of which restrict it. */
void sandbox_prepare_prctl(int option, unsigned long first, unsigned long second);
