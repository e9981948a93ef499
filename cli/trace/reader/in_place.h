/* Reading for loops that cannot afford a call, or a copy, for each event. */
#pragma once

#include "cli/trace/reader/merge.h"
#include "writer/format/record.h"

/* The first word and the size of the events that a call leaves. */
enum {
	MARK_PAYLOAD_SIZE = MARK_EVENT_SIZE - EVENT_HEADER_SIZE,
	PUSH_HEAD = EVENT_HEAD(EVENT_MARK_PUSH, MARK_PAYLOAD_SIZE),
	POP_HEAD = EVENT_HEAD(EVENT_MARK_POP, MARK_PAYLOAD_SIZE),
	SHORT_RECORD_HEAD = EVENT_HEAD(EVENT_RECORD, sizeof(struct short_call)),
	JUMBO_RECORD_HEAD = EVENT_HEAD(EVENT_RECORD, sizeof(uint32_t)) | JUMBO_FLAG,
	SHORT_RECORD_SIZE = EVENT_HEADER_SIZE + sizeof(struct short_call),
};

/* The buffered bytes of the stream that gave the last event; the last may be part of one.
 * Its events come next for as long as their clocks are below `limit_ns`. */
struct event_run {
	/* NULL only if the run is empty. */
	const struct stream *stream;
	const uint8_t *next, *end;
	uint64_t clock_offset_ns, limit_ns;
};

static inline struct event_run reader_run(const struct reader *reader)
{
	const struct cursor *cursor = reader->current;
	return (struct event_run){cursor->stream, cursor->next, cursor->end,
				  (uint64_t)cursor->clock_offset_ns, reader->run_limit};
}

static inline size_t run_size(const struct event_run *run)
{
	return (uintptr_t)run->end - (uintptr_t)run->next;
}

/* The events of the run before `next` have been read. */
static inline void reader_skip_to(struct reader *reader, const uint8_t *next)
{
	reader->current->next = next;
}

/* The run's next event, at `clock_ns`, is past its limit. Returns
 * true if there is a new run, false if only reader_step() can tell. */
static inline bool reader_yield(struct reader *reader, uint64_t clock_ns)
{
	if ((int64_t)clock_ns < 0 || reader->follower)
		return false;
	reader_replace_earliest(reader, (struct queued_cursor){(int64_t)clock_ns, reader->current});
	return true;
}

/* Whether the stream of the last event has, or may get, more events. */
static inline bool reader_stream_goes_on(const struct reader *reader)
{
	return reader->is_growing || cursor_offset(reader->current) < reader->current->size;
}

/* Prints a message about the stream of the last event, and returns -EINVAL. */
#define reader_fail(reader, ...) cursor_fail((reader)->current, __VA_ARGS__)

/* reader_next(), inline. */
static inline int reader_step(struct reader *reader, struct event *event)
{
	for (struct cursor *cursor;
	     cursor_buffered(cursor = reader->current) >= JUMBO_HEADER_SIZE;) {
		size_t size = event_size(cursor->next);
		if (size > cursor_buffered(cursor) || load_u32(cursor->next) == 0)
			break;
		/* A negative clock is above every limit. */
		uint64_t clock_ns = event_clock(cursor->next) + (uint64_t)cursor->clock_offset_ns;
		if (clock_ns < reader->run_limit) {
			cursor_take_event(cursor, event, (int64_t)clock_ns, size);
			return 1;
		}
		if (!reader_yield(reader, clock_ns))
			break;
	}
	return reader_step_slowly(reader, event);
}
