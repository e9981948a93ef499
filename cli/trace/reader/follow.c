/* A follower works in rounds. Each takes a new look at the trace, but passes on
 * only as much as it takes to use up the look before: by then, nearly every
 * earlier event of another thread has come into sight, so the order holds. */
#include "cli/trace/reader/follow.h"
#include "cli/base/memory.h"
#include "cli/trace/fields.h"

#include <signal.h>
#include <unistd.h>

enum {
	ROUND_MS = 100,
	/* No process shows signs of life between an exec, or a daemon's fork, and
	 * the start of the next image. */
	QUIET_ROUNDS = 10,
	/* While a process that was seen to exec still exists. Its next image may be
	 * slow to load, but it may also be untraced. */
	EXEC_QUIET_ROUNDS = 300,
	/* A look at this many streams takes about a millisecond of ten. */
	STREAMS_PER_MS = 10,
};

struct position {
	/* The last event passed on; offset 0 before the first. */
	uint64_t last_offset;
	int64_t last_ns;
	uint32_t last_mcv;
	unsigned revision;
	/* The stream's size at the look before. */
	uint64_t due_size;
	/* Events up to last_ns have been passed on already. */
	bool is_catching_up;
	bool was_alive, ends_in_exec;
};

struct follower {
	struct trace *trace;
	struct position *positions;
	size_t position_count;
	/* How many streams have not reached their due_size. */
	size_t due_count;
	int quiet_rounds;
	bool has_looked;
	void (*idle)(void *context);
	void *context;
};

void follower_start(struct reader *reader, struct trace *trace)
{
	reader->follower = allocate(sizeof *reader->follower);
	reader->follower->trace = trace;
	reader->is_growing = true;
}

void follower_free(struct follower *follower)
{
	if (follower)
		free(follower->positions);
	free(follower);
}

void reader_on_idle(struct reader *reader, void (*idle)(void *context), void *context)
{
	if (reader->follower) {
		reader->follower->idle = idle;
		reader->follower->context = context;
	}
}

/* A stream only grows, except in flight mode, where it slides. Then the place
 * is found again by the clock. */
static int find_place(struct reader *reader, struct cursor *cursor, struct position *position)
{
	uint64_t offset = cursor_offset(cursor);
	cursor_park(&reader->pool, cursor, position->last_offset);
	int result =
		position->last_offset ? cursor_fill(&reader->pool, cursor, EVENT_HEADER_SIZE) : 0;
	bool is_in_place = result > 0 && !position->is_catching_up &&
			   event_mcv(cursor->next) == position->last_mcv &&
			   event_clock(cursor->next) + (uint64_t)cursor->clock_offset_ns ==
				   (uint64_t)position->last_ns;
	cursor_park(&reader->pool, cursor, is_in_place ? offset : 0);
	position->is_catching_up = !is_in_place && position->last_offset;
	if (position->is_catching_up)
		position->due_size = cursor->size;
	return result < 0 ? result : 0;
}

static int update_cursor(struct reader *reader, struct cursor *cursor, struct position *position)
{
	const struct stream *stream = cursor->stream;
	position->was_alive |= stream->process_is_alive;
	position->due_size = cursor->size;
	cursor->size = stream->file_size + stream->rest_size -
		       (stream->process_is_alive ? stream->closing_size : 0);
	if (position->due_size > cursor->size)
		position->due_size = cursor->size;
	int result =
		position->revision == stream->revision ? 0 : find_place(reader, cursor, position);
	position->revision = stream->revision;
	bool has_header = cursor->size >= STREAM_HEADER_SIZE;
	if (result == 0 &&
	    (has_header ? cursor_offset(cursor) < cursor->size : !reader->is_growing)) {
		reader->follower->due_count += cursor_offset(cursor) < position->due_size;
		reader_enqueue(reader, cursor, INT64_MIN);
	}
	return result;
}

/* The cursors are about to move, and their streams to change under them. */
static void park_all(struct reader *reader)
{
	for (size_t i = 0; i < reader->cursor_count; i++)
		cursor_park(&reader->pool, &reader->cursors[i], cursor_offset(&reader->cursors[i]));
	reader->current = &reader->none;
	reader->queue_size = 0;
}

static bool awaits_image(const struct follower *follower)
{
	for (size_t i = 0; i < follower->position_count; i++) {
		const struct stream *stream = &follower->trace->streams[i];
		if (follower->positions[i].was_alive && follower->positions[i].ends_in_exec &&
		    stream->tid == stream->pid && kill(stream->pid % ALIAS_STEP, 0) == 0)
			return true;
	}
	return false;
}

static int look_again(struct reader *reader)
{
	struct follower *follower = reader->follower;
	struct trace *trace = follower->trace;
	if (follower->idle)
		follower->idle(follower->context);
	usleep((useconds_t)(ROUND_MS + trace->stream_count / STREAMS_PER_MS) * 1000);
	uint64_t old_bytes = trace->total_bytes;
	int result = trace_refresh(trace);
	follower->quiet_rounds =
		result || trace->total_bytes != old_bytes ? 0 : follower->quiet_rounds + 1;
	reader->is_growing = follower->quiet_rounds < QUIET_ROUNDS ||
			     (follower->quiet_rounds < EXEC_QUIET_ROUNDS && awaits_image(follower));
	return result;
}

static int start_round(struct reader *reader)
{
	struct follower *follower = reader->follower;
	struct trace *trace = follower->trace;
	park_all(reader);
	int result = follower->has_looked ? look_again(reader) : 0;
	if (result < 0)
		return result;
	follower->has_looked = true;

	cursor_pool_init(&reader->pool, trace->stream_count);
	reader->pool.files_may_change = reader->is_growing;
	reader->queue = reallocate_array(reader->queue, trace->stream_count, sizeof *reader->queue);
	for (size_t i = reader->cursor_count; i < trace->stream_count; i++) {
		struct cursor *cursor = ARRAY_AT(reader->cursors, reader->cursor_count, i);
		cursor_init(cursor, &trace->streams[i]);
		cursor->size = 0;
	}
	follower->due_count = 0;
	for (size_t i = 0; result >= 0 && i < trace->stream_count; i++)
		result = update_cursor(reader, &reader->cursors[i],
				       ARRAY_AT(follower->positions, follower->position_count, i));
	return result;
}

static void note_ending(struct position *position, const struct event *event)
{
	struct fields fields;
	if (event->mcv == EVENT_RECORD && event->is_jumbo && event->stream->format &&
	    fields_decode(&fields, event->payload, event->payload_size, true) == RECORD_END)
		position->ends_in_exec = fields_number(&fields, FIELD_CAUSE, 0) == ENDING_EXEC;
}

/* Returns false for an event that an earlier round passed on. */
static bool note_event(struct reader *reader, const struct event *event)
{
	struct position *position = &reader->follower->positions[event->stream->index];
	if (event->offset < position->due_size &&
	    cursor_offset(reader->current) >= position->due_size)
		reader->follower->due_count--;
	bool is_old = position->is_catching_up && event->clock_ns <= position->last_ns;
	if (is_old)
		return false;
	position->is_catching_up = false;
	position->last_offset = event->offset;
	position->last_ns = event->clock_ns;
	position->last_mcv = event->mcv;
	note_ending(position, event);
	return true;
}

int follower_next(struct reader *reader, struct event *event)
{
	for (;;) {
		bool is_due = reader->follower->due_count || !reader->is_growing;
		int result = is_due ? reader_merge_next(reader, event) : 0;
		if (result > 0 && !note_event(reader, event))
			continue;
		if (result != 0 || !reader->is_growing)
			return result;
		result = start_round(reader);
		if (result < 0)
			return result;
	}
}
