/* Quantities as people read and type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returned by value: printf("%s", human_duration(ns).text). The text lasts
 * until the end of that statement. */
struct human {
	char text[32];
};

/* "812 ns", "1.25 ms", "41.0 s" */
struct human human_duration(int64_t ns);
/* "512 B", "1.50 KiB" */
struct human human_bytes(uint64_t bytes);
/* "1,234,567" */
struct human human_count(uint64_t count);

/* A few words, returned by value likewise. */
struct wording {
	char text[96];
};

/* "1 child", "1,200 children"; the second is for a literal whose plural adds an s. */
struct wording count_with_noun(uint64_t count, const char *one, const char *many);
#define COUNTED(count, noun) count_with_noun(count, noun, noun "s")

/* These take no negative value, ignore letter case and surrounding spaces, and
 * return false, printing nothing, for a bad or overlarge one. */

/* "250us", "1.5 ms", "10s", "2m", "1h"; a bare number is seconds. */
bool parse_duration(const char *text, int64_t *ns);
/* "512", "4K", "1.5MiB", "2 GB"; all are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);
/* Decimal digits. */
bool parse_count(const char *text, uint64_t *count);
