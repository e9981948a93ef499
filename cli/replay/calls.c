/* The loop over events, which turns marks into calls. Every event passes through
 * here, so the common path is inline and the rest is left to the other files. */
#include "cli/models/models.h"
#include "cli/reader/merge.h"
#include "cli/replay/files.h"

#include <inttypes.h>

#define HOT static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

enum {
	/* The emulator allows 512 for each mark type. */
	DEPTH_LIMIT = 4096,
	MARK_PAYLOAD_SIZE = MARK_EVENT_SIZE - EVENT_HEADER_SIZE,
	NO_MARK_TYPE = -1,
};

static int fail_at(const struct replay_state *state, uint64_t offset, const char *cause)
{
	return cursor_fail(state->reader->current, "event at byte %" PRIu64 " %s", offset, cause);
}

static int least_free_depth(const struct lane *lane)
{
	bool is_taken[DEPTH_LIMIT];
	memset(is_taken, 0, lane->depth + 1);
	for (size_t i = 0; i < lane->depth; i++)
		is_taken[lane->frames[i].call.depth] = true;
	return (int)((bool *)memchr(is_taken, false, lane->depth + 1) - is_taken);
}

HOT int open_call(struct replay_state *state, struct lane *lane, uint64_t offset,
		  struct call_name name, int mark_type, int64_t mark_value)
{
	if (RARELY(lane->state != LANE_RUNNING))
		lane_run(state, lane);
	if (RARELY(lane->depth == DEPTH_LIMIT))
		return fail_at(state, offset, "nests calls deeper than the limit of 4096");
	struct frame *frame = ARRAY_AT(lane->frames, lane->frame_count, lane->depth);
	/* Member by member: clearing the whole struct first would cost as much again. */
	struct call *call = &frame->call;
	call->thread = lane->thread;
	call->image = lane->thread->process->image;
	call->id = name.id;
	call->name = name.text;
	call->name_index = name.index;
	call->effect = call_table[name.id].effect;
	call->mark_type = mark_type;
	call->mark_value = mark_value;
	call->depth = RARELY(lane->has_crossed) ? least_free_depth(lane) : (int)lane->depth;
	call->start_ns = lane->now_ns;
	call->waited = false;
	frame->inner_ns = 0;
	frame->record_size = 0;
	lane->depth++;
	if (state->hooks.call_begin) {
		static const struct fields none;
		memset(&call->end_ns, 0, sizeof *call - offsetof(struct call, end_ns));
		call->fields = &none;
		state->hooks.call_begin(state->context, call);
	}
	return 0;
}

HOT void take_values(struct call *call, const struct fields *fields)
{
	call->fields = fields;
	call->result = fields_number(fields, FIELD_RESULT, 0);
	call->error = (int)fields_number(fields, FIELD_ERRNO, 0);
	call->site = (uint64_t)fields_number(fields, FIELD_SITE, 0);
	bool moves_bytes = call->effect == EFFECT_READ || call->effect == EFFECT_WRITE ||
			   call->effect == EFFECT_COPY;
	int64_t bytes = fields_number(fields, FIELD_BYTES, moves_bytes ? call->result : 0);
	call->bytes = bytes > 0 ? (uint64_t)bytes : 0;
	call->stack = NULL;
	call->opening = call->to_opening = NULL;
	call->file = call->to_file = NULL;
}

HOT void pass_call(struct replay_state *state, const struct call *call)
{
	state->replay.call_count++;
	if (state->hooks.call_end)
		state->hooks.call_end(state->context, call);
}

static void finish_any_call(struct replay_state *state, struct frame *frame, enum outcome outcome)
{
	struct call *call = &frame->call;
	const struct fields *fields = &state->fields;
	take_values(call, fields);
	int64_t recorded = fields_number(fields, FIELD_OUTCOME, outcome);
	call->outcome =
		recorded >= OUTCOME_RETURNED && recorded <= OUTCOME_LOST ? recorded : OUTCOME_LOST;
	if (fields_has(fields, FIELD_STACK))
		call->stack = image_stack(state, call->image, fields->numbers[FIELD_STACK]);

	switch (call->effect) {
	case EFFECT_LOCK:
	case EFFECT_READ_LOCK:
		/* A wait inside another, from a signal handler, has no events of its own. */
		call->waited |= call->depth && call->image->levels[call->id] == LEVEL_CONTENDED;
		break;
	case EFFECT_CREATE_THREAD:
	case EFFECT_JOIN:
	case EFFECT_DETACH:
	case EFFECT_NAME_THREAD:
		thread_apply_call(state, call);
		break;
	case EFFECT_FORK:
	case EFFECT_SPAWN:
	case EFFECT_WAIT_CHILD:
		child_apply_call(state, call);
		break;
	default:
		break;
	}
	const uint64_t descriptor_fields = 1ULL << FIELD_FD | 1ULL << FIELD_NEW_FD;
	if (!(fields->has_number & descriptor_fields) && !fields->has_text) {
		pass_call(state, call);
		return;
	}
	files_apply_call(state, call);
	pass_call(state, call);
	opening_release(state, call->opening);
	opening_release(state, call->to_opening);
}

/* A read or write in short form, on a known descriptor: most calls of most traces. */
HOT bool finish_plain_transfer(struct replay_state *state, struct frame *frame)
{
	struct call *call = &frame->call;
	if (frame->record_size == 0 || frame->record_is_jumbo ||
	    (call->effect != EFFECT_READ && call->effect != EFFECT_WRITE))
		return false;
	fields_decode_short(&state->fields, frame->record);
	int fd = (int)state->fields.numbers[FIELD_FD];
	take_values(call, &state->fields);
	call->opening = fd < 0 ? NULL
			       : descriptors_get(process_state(call->thread->process)->descriptors,
						 fd, call->start_ns);
	if (!call->opening)
		return false;
	call->outcome = OUTCOME_RETURNED;
	call->file = call->opening->file;
	pass_call(state, call);
	return true;
}

/* Returns false if the call's record is malformed; it then ends with no values. */
HOT bool close_call(struct replay_state *state, struct lane *lane, size_t position,
		    enum outcome outcome)
{
	struct frame *frame = &lane->frames[position];
	int64_t duration_ns = lane->now_ns - frame->call.start_ns;
	frame->call.end_ns = lane->now_ns;
	frame->call.self_ns = duration_ns > frame->inner_ns ? duration_ns - frame->inner_ns : 0;
	if (position &&
	    __builtin_add_overflow(frame[-1].inner_ns, duration_ns, &frame[-1].inner_ns))
		frame[-1].inner_ns = INT64_MAX;

	bool is_sound = true;
	if (!finish_plain_transfer(state, frame)) {
		is_sound = fields_decode(&state->fields, frame->record, frame->record_size,
					 frame->record_is_jumbo) >= 0;
		if (!is_sound)
			state->fields.has_number = state->fields.has_text = 0;
		finish_any_call(state, frame, frame->record_size ? OUTCOME_RETURNED : outcome);
	}
	if (RARELY(position != --lane->depth)) {
		struct frame closed = *frame;
		memmove(frame, frame + 1, (lane->depth - position) * sizeof *frame);
		lane->frames[lane->depth] = closed;
		lane->has_crossed = true;
	} else if (position == 0) {
		lane->has_crossed = false;
	}
	return is_sound;
}

void lane_close_calls(struct replay_state *state, struct lane *lane)
{
	while (lane->depth)
		close_call(state, lane, lane->depth - 1, OUTCOME_UNFINISHED);
	for (size_t i = 0; i < lane->frame_count; i++)
		free(lane->frames[i].record);
	free(lane->frames);
	lane->frames = NULL;
	lane->frame_count = 0;
}

/* Closes the innermost call of the mark type, or with that name if there is no
 * type. A stream that starts in the middle may have none. */
HOT int close_matching(struct replay_state *state, struct lane *lane, int mark_type,
		       int64_t mark_value, const char *name)
{
	for (size_t position = lane->depth; position--;) {
		const struct frame *frame = &lane->frames[position];
		if (frame->call.mark_type != mark_type || frame->call.mark_value != mark_value ||
		    (name && frame->call.name != name))
			continue;
		uint64_t offset = frame->record_offset;
		return close_call(state, lane, position, OUTCOME_RETURNED)
			       ? 0
			       : fail_at(state, offset, "holds a malformed record");
	}
	return 0;
}

static int set_mark(struct replay_state *state, struct lane *lane, int type, int64_t value)
{
	if (lane->state == LANE_STARTING)
		lane_run(state, lane);
	if (state->hooks.mark && lane->state != LANE_EMPTY && type >= 0 && type < MARK_TYPE_LIMIT)
		state->hooks.mark(state->context, lane->thread, type, value, lane->now_ns);
	return 0;
}

HOT int take_mark(struct replay_state *state, struct lane *lane, const struct event *event)
{
	if (RARELY(event->payload_size != MARK_PAYLOAD_SIZE))
		return fail_at(state, event->offset, "is a mark whose payload is not 12 bytes");
	int64_t value = (int64_t)load_u64(event->payload);
	int type = (int)load_u32(event->payload + sizeof value);
	if (event->mcv == EVENT_MARK_POP)
		return close_matching(state, lane, type, value, NULL);
	if (RARELY(event->mcv == EVENT_MARK_SET))
		return set_mark(state, lane, type, value);
	struct call_name name;
	if (type == MARK_TYPE_CALL && lane->stream->format && (uint64_t)value < CALL_ID_LIMIT &&
	    call_table[value].name[0]) {
		name = (struct call_name){call_table[value].name, (size_t)value, (int)value};
	} else {
		name = *name_of_mark(state, type, value);
		name.id = 0;
	}
	return open_call(state, lane, event->offset, name, type, value);
}

static int take_mpi_event(struct replay_state *state, struct lane *lane, uint32_t mcv,
			  uint64_t offset)
{
	const struct event_info *info = event_info_find(mcv);
	if (!info)
		return 0;
	if (info->role == ROLE_ENTER)
		return open_call(state, lane, offset, *name_of_function(state, mcv), NO_MARK_TYPE,
				 0);
	return close_matching(state, lane, NO_MARK_TYPE, 0,
			      name_of_function(state, info->partner)->text);
}

HOT void keep_call_record(struct frame *frame, const struct event *event)
{
	size_t size = event->payload_size;
	if (RARELY(size > frame->record_capacity)) {
		frame->record = reallocate_array(frame->record, size, 1);
		frame->record_capacity = size;
	}
	if (event->is_jumbo)
		memcpy(frame->record, event->payload, size);
	else
		memcpy(frame->record, event->payload, sizeof(struct short_call));
	frame->record_size = size;
	frame->record_is_jumbo = event->is_jumbo;
	frame->record_offset = event->offset;
}

static int take_other_record(struct replay_state *state, struct lane *lane, struct event event)
{
	int kind = fields_decode(&state->fields, event.payload, event.payload_size, event.is_jumbo);
	if (kind < 0)
		return fail_at(state, event.offset, "holds a malformed record");
	record_apply(state, lane, kind, &event);
	return 0;
}

HOT int take_record(struct replay_state *state, struct lane *lane, const struct event *event)
{
	if (RARELY(!lane->stream->format || event->payload_size == 0))
		return 0;
	if (RARELY(event->is_jumbo ? event->payload[0] != RECORD_CALL
				   : event->payload_size != sizeof(struct short_call)))
		return take_other_record(state, lane, *event);
	if (lane->depth)
		keep_call_record(&lane->frames[lane->depth - 1], event);
	return 0;
}

static void end_flush(struct replay_state *state, struct lane *lane)
{
	if (!lane->is_flushing || !lane->thread)
		return;
	lane->is_flushing = false;
	int64_t duration_ns = lane->now_ns - lane->flush_start_ns;
	lane->thread->flush_ns += duration_ns;
	struct frame *frame = lane->depth ? &lane->frames[lane->depth - 1] : NULL;
	if (frame && __builtin_add_overflow(frame->inner_ns, duration_ns, &frame->inner_ns))
		frame->inner_ns = INT64_MAX;
	if (lane->state == LANE_STARTING)
		lane_run(state, lane);
	/* libovni flushes once more after the thread's end. */
	if (state->hooks.flush && lane->state != LANE_EMPTY)
		state->hooks.flush(state->context, lane->thread, lane->flush_start_ns,
				   lane->now_ns);
}

static int take_other_event(struct replay_state *state, struct lane *lane, uint32_t mcv,
			    uint64_t offset)
{
	if (mcv == EVENT_THREAD_START) {
		lane_start_thread(state, lane);
	} else if (mcv == EVENT_THREAD_END) {
		lane_stop_thread(state, lane, reader_stream_goes_on(state->reader));
	} else if (mcv == EVENT_FLUSH_BEGIN) {
		lane->is_flushing = true;
		lane->flush_start_ns = lane->now_ns;
	} else if (mcv == EVENT_FLUSH_END) {
		end_flush(state, lane);
	} else if ((mcv & 0xff) == 'M') {
		return take_mpi_event(state, lane, mcv, offset);
	}
	return 0;
}

HOT int take_event(struct replay_state *state, struct lane *lane, const struct event *event)
{
	if (event->clock_ns > lane->now_ns)
		lane->now_ns = event->clock_ns;
	if (event->mcv == EVENT_MARK_PUSH || event->mcv == EVENT_MARK_POP ||
	    event->mcv == EVENT_MARK_SET)
		return take_mark(state, lane, event);
	if (event->mcv == EVENT_RECORD)
		return take_record(state, lane, event);
	if (event->mcv != EVENT_COOL && event->mcv != EVENT_PAUSE)
		return event->mcv == EVENT_RESUME
			       ? 0
			       : take_other_event(state, lane, event->mcv, event->offset);
	if (lane->depth)
		lane->frames[lane->depth - 1].call.waited = true;
	return 0;
}

static void pass_event(const struct replay_state *state, struct event event)
{
	state->hooks.event(state->context, &event);
}

int replay_events(struct replay_state *state)
{
	struct reader *reader = state->reader;
	const struct stream *stream = NULL;
	struct lane *lane = NULL;
	struct event event;
	int result;
	while ((result = reader_step(reader, &event)) > 0) {
		if (!lane || event.stream != stream) {
			stream = event.stream;
			lane = ARRAY_AT(state->lanes, state->lane_count, stream->index);
			lane->stream = event.stream;
		}
		state->replay.event_count++;
		if (state->hooks.event)
			pass_event(state, event);
		result = take_event(state, lane, &event);
		if (RARELY(result < 0))
			break;
	}
	return result;
}
