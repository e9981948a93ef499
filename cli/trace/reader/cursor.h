/* A window on the bytes of one stream. The cursors of a reader share a budget
 * of memory and of descriptors. */
#pragma once

#include "cli/trace/reader/reader.h"

enum { OPEN_FILE_LIMIT = 128 };

struct cursor {
	/* The unread part of the buffer. */
	const uint8_t *next, *end;
	/* An address in the buffer plus this is an offset in the stream. */
	uint64_t address_to_offset;
	int64_t clock_offset_ns;
	struct stream *stream;
	/* Where the stream's events stop. */
	uint64_t size;
	uint8_t *buffer;
	uint32_t capacity;
	/* -1 while stream.obs is closed. */
	int fd;
};

struct cursor_pool {
	size_t buffered_bytes, first_capacity;
	struct cursor *open[OPEN_FILE_LIMIT];
	size_t open_limit, next_to_close;
	uint64_t bytes_read;
	/* A file may shrink or move: a failed exec takes back the end of its stream,
	 * and sealing fetches it from OVNI_TMPDIR. The next look will tell. */
	bool files_may_change;
};

void cursor_pool_init(struct cursor_pool *pool, size_t stream_count);
void cursor_init(struct cursor *cursor, struct stream *stream);

static inline uint64_t cursor_offset(const struct cursor *cursor)
{
	return cursor->address_to_offset + (uintptr_t)cursor->next;
}

static inline size_t cursor_buffered(const struct cursor *cursor)
{
	return (uintptr_t)cursor->end - (uintptr_t)cursor->next;
}

/* Gives back its buffer and descriptor, and stands at `offset`. */
void cursor_park(struct cursor_pool *pool, struct cursor *cursor, uint64_t offset);

/* Makes the next `size` bytes readable at cursor->next. Returns 1, 0 if the
 * stream has fewer, or a negative errno after printing the cause. */
int cursor_fill(struct cursor_pool *pool, struct cursor *cursor, size_t size);

/* Prints a message about its stream.obs, and returns -EINVAL. */
int cursor_fail(const struct cursor *cursor, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Checks the stream's header, and steps over it. Results as from cursor_fill(). */
int cursor_read_header(struct cursor_pool *pool, struct cursor *cursor);
