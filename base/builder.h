/* Builds text in a fixed buffer, where snprintf would be unsafe: in signal
 * handlers, and before libc is ready. The text always ends in a NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct builder {
	char *bytes;
	size_t size, capacity;
	/* Something did not fit. */
	bool cut;
};

struct builder builder_on(char *buffer, size_t capacity);
#define BUILDER_ON(array) builder_on(array, sizeof(array))

void builder_add_bytes(struct builder *builder, const char *bytes, size_t size);

/* Knows %s, %d (int), %D (int64_t), %X (uint64_t, in hex) and %q: a user's string, of which every
 * byte that JSON or a terminal would act on becomes '?'. */
void builder_add(struct builder *builder, const char *format, ...);

/* Reads decimal digits at *text and steps past them. Returns -1 if there are
 * none, or too many. */
int64_t digits_read(const char **text);
