#include "cli/trace/reader/cursor.h"
#include "cli/base/input.h"
#include "cli/base/memory.h"
#include "cli/base/progress.h"
#include "cli/trace/header.h"
#include "cli/trace/survey.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	BUFFER_BUDGET = 32 << 20,
	LEAST_CAPACITY = 128,
	/* Small enough to stay in the processor's cache between read() and use. */
	GREATEST_CAPACITY = 64 << 10,
	/* Holds all of a short thread. */
	ROOMY_CAPACITY = 4 << 10,
	FILE_CHANGED = -ESTALE,
};

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

void cursor_pool_init(struct cursor_pool *pool, size_t stream_count)
{
	/* Half the budget is shared evenly; the rest goes to streams that prove long. */
	size_t share = least(BUFFER_BUDGET / 2 / (stream_count + 1), GREATEST_CAPACITY);
	struct rlimit files = {0};
	getrlimit(RLIMIT_NOFILE, &files);
	*pool = (struct cursor_pool){
		.first_capacity = share > LEAST_CAPACITY ? share : LEAST_CAPACITY,
		.open_limit = least(files.rlim_cur / 8 + 1, OPEN_FILE_LIMIT),
	};
}

void cursor_init(struct cursor *cursor, struct stream *stream)
{
	*cursor = (struct cursor){.stream = stream,
				  .clock_offset_ns = stream->clock_offset_ns,
				  .size = stream->file_size + stream->rest_size,
				  .fd = -1};
}

static char *events_path(const struct cursor *cursor)
{
	return format_string("%s/" EVENTS_NAME, cursor->stream->directory);
}

int cursor_fail(const struct cursor *cursor, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *path = events_path(cursor), *text = format_string_list(format, arguments);
	va_end(arguments);
	fail(path, "%s", text);
	free(text);
	free(path);
	return -EINVAL;
}

static void close_file(struct cursor *cursor)
{
	if (cursor && cursor->fd >= 0) {
		close(cursor->fd);
		cursor->fd = -1;
	}
}

static int open_file(struct cursor_pool *pool, struct cursor *cursor)
{
	if (cursor->fd >= 0)
		return 0;
	struct cursor **place = &pool->open[pool->next_to_close++ % pool->open_limit];
	close_file(*place);
	*place = cursor;
	char *path = events_path(cursor);
	uint64_t size;
	int result = input_open(path, &size);
	if (result >= 0)
		cursor->fd = result;
	else if (result == -ENOENT && pool->files_may_change)
		result = FILE_CHANGED;
	else
		input_fail(path, result);
	free(path);
	return result < 0 ? result : 0;
}

static int read_stored(struct cursor_pool *pool, struct cursor *cursor, uint8_t *to, size_t size,
		       uint64_t offset)
{
	const struct stream *stream = cursor->stream;
	while (size && offset < stream->file_size) {
		int result = open_file(pool, cursor);
		if (result < 0)
			return result;
		ssize_t count = pread(cursor->fd, to, least(size, stream->file_size - offset),
				      (off_t)offset);
		if (count == 0 && pool->files_may_change)
			return FILE_CHANGED;
		if (count <= 0)
			return cursor_fail(cursor, "cannot read at byte %" PRIu64 ": %s", offset,
					   count ? strerror(errno) : "the file has shrunk");
		to += count;
		size -= (size_t)count;
		offset += (size_t)count;
	}
	if (offset >= stream->file_size)
		close_file(cursor);
	if (size)
		memcpy(to, stream->rest + (offset - stream->file_size), size);
	return 0;
}

/* The last piece that starts at or before `offset`. */
static const struct piece *piece_at(const struct stream *stream, uint64_t offset)
{
	const struct piece *piece = stream->pieces;
	for (size_t count = stream->piece_count; count > 1; count -= count / 2)
		if (piece[count / 2].offset <= offset)
			piece += count / 2;
	return piece;
}

static int read_bytes(struct cursor_pool *pool, struct cursor *cursor, uint8_t *to, size_t size,
		      uint64_t offset)
{
	const struct stream *stream = cursor->stream;
	if (!stream->pieces)
		return read_stored(pool, cursor, to, size, offset);
	int result = 0;
	for (const struct piece *piece = piece_at(stream, offset); size && result == 0; piece++) {
		size_t part = least(size, piece[1].offset - offset);
		result = read_stored(pool, cursor, to, part,
				     piece->stored_offset + (offset - piece->offset));
		to += part;
		size -= part;
		offset += part;
	}
	return result;
}

static void set_capacity(struct cursor_pool *pool, struct cursor *cursor, size_t capacity)
{
	pool->buffered_bytes += capacity - cursor->capacity;
	cursor->capacity = (uint32_t)capacity;
}

void cursor_park(struct cursor_pool *pool, struct cursor *cursor, uint64_t offset)
{
	close_file(cursor);
	free(cursor->buffer);
	set_capacity(pool, cursor, 0);
	cursor->next = cursor->end = cursor->buffer = NULL;
	cursor->address_to_offset = offset;
}

static size_t next_capacity(const struct cursor_pool *pool, const struct cursor *cursor)
{
	size_t capacity = cursor->capacity;
	if (!capacity && pool->first_capacity < ROOMY_CAPACITY &&
	    pool->buffered_bytes < BUFFER_BUDGET / 4)
		return ROOMY_CAPACITY;
	/* Only a giant event makes it greater, and that has been passed on. */
	if (capacity < pool->first_capacity || capacity > GREATEST_CAPACITY)
		return pool->first_capacity;
	if (pool->buffered_bytes + capacity > BUFFER_BUDGET)
		return pool->buffered_bytes > BUFFER_BUDGET ? pool->first_capacity : capacity;
	return least(capacity * 2, GREATEST_CAPACITY);
}

int cursor_fill(struct cursor_pool *pool, struct cursor *cursor, size_t size)
{
	size_t buffered = cursor_buffered(cursor);
	uint64_t offset = cursor_offset(cursor);
	if (buffered >= size)
		return 1;
	if (offset > cursor->size || cursor->size - offset < size)
		return 0;

	size_t capacity = least(next_capacity(pool, cursor), cursor->size - offset);
	capacity = capacity < size ? size : capacity;
	if (buffered)
		memmove(cursor->buffer, cursor->next, buffered);
	if (capacity != cursor->capacity) {
		cursor->buffer = reallocate_array(cursor->buffer, capacity, 1);
		set_capacity(pool, cursor, capacity);
	}
	cursor->next = cursor->buffer;
	cursor->end = cursor->buffer + buffered;
	cursor->address_to_offset = offset - (uintptr_t)cursor->buffer;
	int result = read_bytes(pool, cursor, cursor->buffer + buffered, capacity - buffered,
				offset + buffered);
	if (result < 0)
		return result == FILE_CHANGED && pool->files_may_change ? 0 : result;
	cursor->end = cursor->buffer + capacity;
	pool->bytes_read += capacity - buffered;
	progress_update(pool->bytes_read);
	return 1;
}

int cursor_read_header(struct cursor_pool *pool, struct cursor *cursor)
{
	int result = cursor_fill(pool, cursor, STREAM_HEADER_SIZE);
	if (result < 0 || (result == 0 && pool->files_may_change))
		return result;
	if (result == 0) {
		/* A file that cannot be opened looks empty too, and that is the better message. */
		result = open_file(pool, cursor);
		return result < 0 ? result
				  : cursor_fail(cursor, "%s; try 'ovnitrace repair'",
						cursor->size ? "the header at byte 0 is cut short"
							     : "is empty");
	}
	char *fault = stream_header_fault(cursor->next);
	if (fault)
		result = cursor_fail(cursor, "%s", fault);
	else
		cursor->next += STREAM_HEADER_SIZE;
	free(fault);
	return result;
}
