/* Quantities as people read them. */
#pragma once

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
