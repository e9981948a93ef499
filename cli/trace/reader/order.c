#include "cli/trace/reader/order.h"
#include "cli/base/memory.h"
#include "cli/trace/limits.h"
#include "cli/trace/reader/cursor.h"
#include "writer/format/mpi_event.h"
#include "writer/format/record.h"

struct stored_event {
	uint64_t clock_ns, offset, size;
};

/* One pass over a stream as it is stored. */
struct pass {
	struct cursor_pool pool;
	struct cursor cursor;
	bool is_in_region;
	/* Of the first byte that is no part of an event so far. */
	uint64_t offset;
	/* The last event, and whether it lies in a region. */
	struct stored_event event;
	bool is_movable;
};

static void pass_begin(struct pass *pass, struct stream *stream)
{
	*pass = (struct pass){.offset = STREAM_HEADER_SIZE};
	cursor_pool_init(&pass->pool, 1);
	cursor_init(&pass->cursor, stream);
	cursor_park(&pass->pool, &pass->cursor, pass->offset);
}

static bool has_bytes(struct pass *pass, size_t size)
{
	return cursor_buffered(&pass->cursor) >= size ||
	       (size <= EVENT_SIZE_LIMIT && cursor_fill(&pass->pool, &pass->cursor, size) > 0);
}

/* At the end, or at damage, it gives back what the pass holds and returns false. */
static bool pass_next(struct pass *pass)
{
	struct cursor *cursor = &pass->cursor;
	if (!has_bytes(pass, EVENT_HEADER_SIZE) || load_u32(cursor->next) == 0 ||
	    (event_is_jumbo(cursor->next) && !has_bytes(pass, JUMBO_HEADER_SIZE)) ||
	    !has_bytes(pass, event_size(cursor->next))) {
		cursor_park(&pass->pool, cursor, 0);
		return false;
	}
	uint32_t mcv = event_mcv(cursor->next);
	pass->is_movable = pass->is_in_region && mcv != EVENT_UNORDERED_END;
	pass->is_in_region = pass->is_movable || mcv == EVENT_UNORDERED_BEGIN;
	pass->event = (struct stored_event){event_clock(cursor->next), pass->offset,
					    event_size(cursor->next)};
	cursor->next += pass->event.size;
	pass->offset += pass->event.size;
	return true;
}

static int compare_events(const void *a, const void *b)
{
	const struct stored_event *left = a, *right = b;
	return COMPARE(left->clock_ns, right->clock_ns) ?: COMPARE(left->offset, right->offset);
}

struct layout {
	struct piece *pieces;
	size_t count;
	uint64_t size, stored_end;
};

static void lay_out(struct layout *layout, uint64_t stored_offset, uint64_t size)
{
	if (!layout->count || stored_offset != layout->stored_end)
		ARRAY_APPEND(layout->pieces, layout->count,
			     (struct piece){layout->size, stored_offset});
	layout->size += size;
	layout->stored_end = stored_offset + size;
}

static void merge_events(struct stream *stream, const struct stored_event *movable, size_t count)
{
	struct layout layout = {0};
	struct pass pass;
	size_t next = 0;
	lay_out(&layout, 0, STREAM_HEADER_SIZE);
	for (pass_begin(&pass, stream); pass_next(&pass);) {
		if (pass.is_movable)
			continue;
		for (; next < count && compare_events(&movable[next], &pass.event) < 0; next++)
			lay_out(&layout, movable[next].offset, movable[next].size);
		lay_out(&layout, pass.event.offset, pass.event.size);
	}
	for (; next < count; next++)
		lay_out(&layout, movable[next].offset, movable[next].size);
	lay_out(&layout, pass.offset, pass.cursor.size - pass.offset);
	ARRAY_APPEND(layout.pieces, layout.count, (struct piece){UINT64_MAX, 0});
	stream->pieces = layout.pieces;
	stream->piece_count = layout.count;
	int64_t first_ns = (int64_t)(movable->clock_ns + (uint64_t)stream->clock_offset_ns);
	if (first_ns >= 0 && first_ns < stream->first_ns)
		stream->first_ns = first_ns;
}

static void order_stream(struct stream *stream)
{
	struct stored_event *movable = NULL;
	size_t count = 0;
	uint64_t last_ns = 0;
	bool steps_back = false;
	struct pass pass;
	for (pass_begin(&pass, stream); pass_next(&pass); last_ns = pass.event.clock_ns) {
		steps_back |= pass.event.clock_ns < last_ns;
		if (pass.is_movable)
			ARRAY_APPEND(movable, count, pass.event);
	}
	if (steps_back && count) {
		ARRAY_SORT(movable, count, compare_events);
		merge_events(stream, movable, count);
	}
	free(movable);
}

/* Our own streams have regions only from a program that uses libovni, and what it puts
 * there it has declared. */
static bool declares_more_than_calls(const struct trace *trace)
{
	bool declares = false;
	for (int letter = 0; letter <= UINT8_MAX; letter++)
		declares |= trace->models[letter] && letter != 'O' && letter != MPI_MODEL;
	for (int type = 0; type < MARK_TYPE_LIMIT; type++)
		declares |= trace->mark_types[type].title && type != MARK_TYPE_CALL;
	return declares;
}

void order_streams(struct trace *trace)
{
	bool may_have_guest = declares_more_than_calls(trace);
	for (size_t i = 0; i < trace->stream_count; i++)
		if (!trace->streams[i].format || may_have_guest)
			order_stream(&trace->streams[i]);
}
