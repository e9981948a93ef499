/* Merges the streams by clock. A stream gets a buffer only when its first event
 * is due, and gives it back after its last. */
#include "cli/base/memory.h"
#include "cli/trace/limits.h"
#include "cli/trace/reader/follow.h"
#include "cli/trace/reader/in_place.h"

#include <inttypes.h>

void reader_enqueue(struct reader *reader, struct cursor *cursor, int64_t clock_ns)
{
	struct queued_cursor item = {clock_ns, cursor}, *queue = reader->queue;
	size_t at = reader->queue_size++;
	for (; at && queued_is_earlier(item, queue[(at - 1) / 2]); at = (at - 1) / 2)
		queue[at] = queue[(at - 1) / 2];
	queue[at] = item;
}

/* As cursor_fill(), but too few bytes are an error once no more can come. */
static inline int need(struct reader *reader, struct cursor *cursor, size_t size)
{
	if (cursor_buffered(cursor) >= size)
		return 1;
	int result = cursor_fill(&reader->pool, cursor, size);
	if (result != 0 || reader->is_growing || cursor_offset(cursor) >= cursor->size)
		return result;
	return cursor_fail(cursor, "event at byte %" PRIu64 " is cut short; try 'ovnitrace repair'",
			   cursor_offset(cursor));
}

/* Finds the clock of the cursor's next event; results as from reader_next(). */
static inline int peek(struct reader *reader, struct cursor *cursor, int64_t *clock_ns)
{
	int result = cursor_offset(cursor) ? 1 : cursor_read_header(&reader->pool, cursor);
	if (result <= 0 || (result = need(reader, cursor, EVENT_HEADER_SIZE)) <= 0)
		return result;
	if (load_u32(cursor->next) == 0)
		return cursor_fail(cursor,
				   "has zeros in place of the event at byte %" PRIu64
				   "; try 'ovnitrace repair'",
				   cursor_offset(cursor));
	*clock_ns = (int64_t)(event_clock(cursor->next) + (uint64_t)cursor->clock_offset_ns);
	if (*clock_ns < 0)
		return cursor_fail(
			cursor, "event at byte %" PRIu64 " has a negative clock%s",
			cursor_offset(cursor),
			cursor->clock_offset_ns ? " after the offset in clock-offsets.txt" : "");
	return 1;
}

static inline int take(struct reader *reader, struct cursor *cursor, struct event *event,
		       int64_t clock_ns)
{
	int result = event_is_jumbo(cursor->next) ? need(reader, cursor, JUMBO_HEADER_SIZE) : 1;
	if (result <= 0)
		return result;
	size_t size = event_size(cursor->next);
	if (size > EVENT_SIZE_LIMIT && size <= cursor->size - cursor_offset(cursor))
		return cursor_fail(cursor,
				   "event at byte %" PRIu64
				   " has %zu bytes, above the limit of %d MiB",
				   cursor_offset(cursor), size, EVENT_SIZE_LIMIT >> 20);
	result = need(reader, cursor, size);
	if (result > 0)
		cursor_take_event(cursor, event, clock_ns, size);
	return result;
}

int reader_merge_next(struct reader *reader, struct event *event)
{
	for (;;) {
		struct cursor *cursor = reader->current;
		int64_t clock_ns = 0;
		int result = cursor == &reader->none ? 0 : peek(reader, cursor, &clock_ns);
		if (result > 0 && reader->queue_size && reader->queue[0].clock_ns < clock_ns) {
			reader_replace_earliest(reader, (struct queued_cursor){clock_ns, cursor});
			continue;
		}
		if (result > 0)
			result = take(reader, cursor, event, clock_ns);
		if (result != 0)
			return result;
		cursor_park(&reader->pool, cursor, cursor_offset(cursor));
		reader->current = &reader->none;
		if (reader->queue_size == 0)
			return 0;
		reader->queue_size--;
		reader_replace_earliest(reader, reader->queue[reader->queue_size]);
	}
}

int reader_step_slowly(struct reader *reader, struct event *event)
{
	return reader->follower ? follower_next(reader, event) : reader_merge_next(reader, event);
}

int reader_next(struct reader *reader, struct event *event)
{
	return reader_step(reader, event);
}

static struct reader *new_reader(size_t stream_count)
{
	struct reader *reader = allocate(sizeof *reader);
	reader->none.fd = -1;
	reader->current = &reader->none;
	cursor_pool_init(&reader->pool, stream_count);
	return reader;
}

static struct reader *open_streams(struct stream *streams, size_t count)
{
	struct reader *reader = new_reader(count);
	reader->cursors = allocate_array(count, sizeof *reader->cursors);
	reader->queue = allocate_array(count, sizeof *reader->queue);
	reader->cursor_count = count;
	for (size_t i = 0; i < count; i++) {
		cursor_init(&reader->cursors[i], &streams[i]);
		reader_enqueue(reader, &reader->cursors[i], streams[i].first_ns);
	}
	return reader;
}

struct reader *reader_open(struct trace *trace)
{
	if (!trace->is_followed)
		return open_streams(trace->streams, trace->stream_count);
	struct reader *reader = new_reader(trace->stream_count);
	follower_start(reader, trace);
	return reader;
}

struct reader *reader_open_unordered(struct trace *trace)
{
	struct reader *reader = reader_open(trace);
	if (reader->follower)
		return reader;
	/* No event is later than this, so each stream runs to its end. */
	for (size_t i = 0; i < reader->queue_size; i++)
		reader->queue[i] = (struct queued_cursor){INT64_MAX, &reader->cursors[i]};
	cursor_pool_init(&reader->pool, 1);
	return reader;
}

struct reader *reader_open_stream(struct stream *stream)
{
	return open_streams(stream, 1);
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	for (size_t i = 0; i < reader->cursor_count; i++)
		cursor_park(&reader->pool, &reader->cursors[i], 0);
	follower_free(reader->follower);
	free(reader->cursors);
	free(reader->queue);
	free(reader);
}
