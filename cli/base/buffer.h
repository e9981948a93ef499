/* Bytes that grow as they are added. A zeroed struct is empty; `size` may be
 * lowered freely; free `bytes` at the end. */
#pragma once

#include "cli/base/memory.h"

#include <stdint.h>

struct buffer {
	uint8_t *bytes;
	size_t size, capacity;
};

/* Room for `size` more bytes, not yet counted. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
	if (!buffer->bytes || buffer->capacity - buffer->size < size) {
		buffer->capacity = 2 * buffer->size + size + 64;
		buffer->bytes = reallocate_array(buffer->bytes, buffer->capacity, 1);
	}
	return buffer->bytes + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	memcpy(buffer_reserve(buffer, size), bytes, size);
	buffer->size += size;
}

static inline void buffer_add_string(struct buffer *buffer, const char *string)
{
	buffer_add(buffer, string, strlen(string));
}

/* The low `size` bytes of `value`, lowest first or highest first. */
static inline void buffer_add_little(struct buffer *buffer, uint64_t value, size_t size)
{
	uint8_t *to = buffer_reserve(buffer, size);
	for (size_t i = 0; i < size; i++)
		to[i] = (uint8_t)(value >> 8 * i);
	buffer->size += size;
}

static inline void buffer_add_big(struct buffer *buffer, uint64_t value, size_t size)
{
	buffer_add_little(buffer, __builtin_bswap64(value) >> (64 - 8 * size), size);
}

/* The size of the longest start of UTF-8 `bytes` that fits in `limit`. */
static inline size_t utf8_prefix_size(const char *bytes, size_t size, size_t limit)
{
	if (size <= limit)
		return size;
	while (limit > 0 && (bytes[limit] & 0xc0) == 0x80)
		limit--;
	return limit;
}
