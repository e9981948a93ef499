/* The inside of a reader, for loops that cannot afford a call for each event:
 * reader_step() is reader_next(), inline. */
#pragma once

#include "cli/reader/cursor.h"

struct queued_cursor {
	int64_t clock_ns;
	struct cursor *cursor;
};

struct reader {
	/* The cursor that gave the last event. It stays out of the queue, and goes on
	 * while its clocks are below `run_limit`. */
	struct cursor *current;
	uint64_t run_limit;
	/* A binary heap, earliest first. */
	struct queued_cursor *queue;
	size_t queue_size;
	struct cursor *cursors;
	size_t cursor_count;
	struct cursor_pool pool;
	/* Is `current` while no stream is. */
	struct cursor none;
	/* NULL unless the trace is followed. */
	struct follower *follower;
	/* More bytes may come, so an event that is cut short is no error yet. */
	bool is_growing;
};

/* Puts a cursor that is neither queued nor current into the queue. */
void reader_enqueue(struct reader *reader, struct cursor *cursor, int64_t clock_ns);

/* The next event of the streams as they are now; results as from reader_next(). */
int reader_merge_next(struct reader *reader, struct event *event);

/* Whether the stream of the last event has, or may get, more events. */
static inline bool reader_stream_goes_on(const struct reader *reader)
{
	return reader->is_growing || cursor_offset(reader->current) < reader->current->size;
}

static inline void cursor_take_event(struct cursor *cursor, struct event *event, int64_t clock_ns,
				     size_t size)
{
	const uint8_t *bytes = cursor->next;
	size_t header_size = event_is_jumbo(bytes) ? JUMBO_HEADER_SIZE : EVENT_HEADER_SIZE;
	*event = (struct event){.stream = cursor->stream,
				.offset = cursor_offset(cursor),
				.clock_ns = clock_ns,
				.mcv = event_mcv(bytes),
				.is_jumbo = event_is_jumbo(bytes),
				.payload = bytes + header_size,
				.payload_size = size - header_size};
	cursor->next = bytes + size;
}

int reader_step_slowly(struct reader *reader, struct event *event);

static inline int reader_step(struct reader *reader, struct event *event)
{
	struct cursor *cursor = reader->current;
	size_t buffered = cursor_buffered(cursor);
	if (__builtin_expect(buffered >= JUMBO_HEADER_SIZE, 1)) {
		size_t size = event_size(cursor->next);
		/* A negative clock is above every limit. */
		uint64_t clock_ns = event_clock(cursor->next) + (uint64_t)cursor->clock_offset_ns;
		if (__builtin_expect(size <= buffered && clock_ns < reader->run_limit &&
					     load_u32(cursor->next),
				     1)) {
			cursor_take_event(cursor, event, (int64_t)clock_ns, size);
			return 1;
		}
	}
	return reader_step_slowly(reader, event);
}
