/* Reads a seccomp filter as the kernel would run it. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>

/* Whether `filter` is sure to allow every call of system_calls.def. It must be
 * readable. Takes 8 bytes of stack for each of its instructions. */
bool filter_allows_tracing(const struct sock_fprog *filter);
