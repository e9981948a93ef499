/* Sizes and durations as people type them, read alike by the library and the
 * command. Uses no locale, so it may run before libc is ready. */
#pragma once

#include <stdint.h>

/* Each ignores letter case and surrounding space, and returns -1 for a text that
 * is bad, negative or too large. */

/* "512", "4K", "1.5MiB", "2 GB"; all are powers of 1024. */
int64_t amount_bytes(const char *text);
/* "250us", "1.5 ms", "10s", "2m", "1h". A bare number counts in `bare_ns`, and is
 * refused if that is 0. */
int64_t amount_ns(const char *text, uint64_t bare_ns);
/* Decimal digits. */
int64_t amount_count(const char *text);
