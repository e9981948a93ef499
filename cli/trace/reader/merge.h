/* The inside of a reader. Outside this folder, use reader.h or in_place.h. */
#pragma once

#include "cli/trace/reader/cursor.h"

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

/* Equal clocks go in path order. */
static inline bool queued_is_earlier(struct queued_cursor a, struct queued_cursor b)
{
	return a.clock_ns != b.clock_ns ? a.clock_ns < b.clock_ns : a.cursor < b.cursor;
}

/* Makes the earliest cursor current, and gives its place to `item`. */
static inline void reader_replace_earliest(struct reader *reader, struct queued_cursor item)
{
	struct queued_cursor *queue = reader->queue;
	size_t size = reader->queue_size, at = 0;
	reader->current = queue[0].cursor;
	for (size_t child = 1; child < size; at = child, child = 2 * at + 1) {
		child += child + 1 < size && queued_is_earlier(queue[child + 1], queue[child]);
		if (!queued_is_earlier(queue[child], item))
			break;
		queue[at] = queue[child];
	}
	queue[at] = item;
	int64_t next_ns = size ? queue[0].clock_ns : INT64_MAX;
	/* A follower must see every event, so it allows no run. */
	reader->run_limit = next_ns < 0 || reader->follower ? 0 : (uint64_t)next_ns + 1;
}

/* Puts a cursor that is neither queued nor current into the queue. */
void reader_enqueue(struct reader *reader, struct cursor *cursor, int64_t clock_ns);

/* The next event of the streams as they are now; results as from reader_next(). */
int reader_merge_next(struct reader *reader, struct event *event);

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
