/* The loop over events, which hands each to the part that knows it. */
#include "cli/replay/frames.h"
#include "cli/trace/models/models.h"
#include "writer/format/mpi_event.h"

#include <inttypes.h>

int replay_fail_at(const struct replay_state *state, uint64_t offset, const char *cause)
{
	return reader_fail(state->reader, "event at byte %" PRIu64 " %s", offset, cause);
}

static int set_mark(struct replay_state *state, struct lane *lane, int type, int64_t value)
{
	if (lane->state == LANE_STARTING)
		lane_run(state, lane);
	if (state->hooks.mark && lane->state != LANE_EMPTY && type >= 0 && type < MARK_TYPE_LIMIT)
		state->hooks.mark(state->context, lane->thread, type, value, lane->now_ns);
	return 0;
}

static int take_mark(struct replay_state *state, struct lane *lane, const struct event *event)
{
	if (event->payload_size != MARK_PAYLOAD_SIZE)
		return replay_fail_at(state, event->offset,
				      "is a mark whose payload is not 12 bytes");
	int64_t value = (int64_t)load_u64(event->payload);
	int type = (int)load_u32(event->payload + sizeof value);
	if (event->mcv == EVENT_MARK_POP)
		return lane_close_call(state, lane, type, value, NULL);
	if (event->mcv == EVENT_MARK_SET)
		return set_mark(state, lane, type, value);
	struct call_name name;
	if (lane->stream->format && is_table_call(type, value)) {
		name = (struct call_name){call_table[value].name, (size_t)value, value};
	} else {
		name = *name_of_mark(state, type, value);
		name.id = 0;
	}
	return lane_open_call(state, lane, event->offset, name, type, value);
}

static int take_mpi_event(struct replay_state *state, struct lane *lane,
			  const struct event_info *info, uint64_t offset)
{
	if (info->role == ROLE_ENTER)
		return lane_open_call(state, lane, offset, *name_of_function(state, info->mcv),
				      NO_MARK_TYPE, 0);
	return lane_close_call(state, lane, NO_MARK_TYPE, 0,
			       name_of_function(state, info->partner)->text);
}

/* Keeps the values that an MPI exit carries, as the record that they stand for. */
static void keep_short_message(struct lane *lane, const struct event *event)
{
	struct short_message message;
	memcpy(&message, event->payload, sizeof message);
	uint8_t payload[1 + 6 * NUMBER_FIELD_SIZE_LIMIT] = {RECORD_CALL}, *to = payload + 1;
	to = record_put_number(to, FIELD_SITE, (int64_t)(message.site_and_peer << 16 >> 16));
	to = record_put_number(to, FIELD_RESULT, 0);
	to = record_put_number(to, FIELD_PEER, (int64_t)(message.site_and_peer >> 48));
	to = record_put_number(to, FIELD_TAG, message.tag);
	to = record_put_number(to, FIELD_COMMUNICATOR, 0);
	to = record_put_number(to, FIELD_BYTES, message.bytes);
	struct event record = *event;
	record.payload = payload;
	record.payload_size = (size_t)(to - payload);
	record.is_jumbo = true;
	lane_keep_record(lane, &record);
}

static int take_other_record(struct replay_state *state, struct lane *lane,
			     const struct event *event)
{
	int kind =
		fields_decode(&state->fields, event->payload, event->payload_size, event->is_jumbo);
	if (kind < 0)
		return replay_fail_at(state, event->offset, "holds a malformed record");
	if (kind == RECORD_INJECTION || kind == RECORD_DATA)
		lane_keep_record(lane, event);
	else
		record_apply(state, lane, kind, event);
	return 0;
}

static int take_record(struct replay_state *state, struct lane *lane, const struct event *event)
{
	if (!lane->stream->format || event->payload_size == 0)
		return 0;
	if (event->is_jumbo ? event->payload[0] != RECORD_CALL
			    : event->payload_size != sizeof(struct short_call))
		return take_other_record(state, lane, event);
	lane_keep_record(lane, event);
	return 0;
}

static void end_flush(struct replay_state *state, struct lane *lane)
{
	if (!lane->is_flushing || !lane->thread)
		return;
	lane->is_flushing = false;
	int64_t duration_ns = lane->now_ns - lane->flush_start_ns;
	lane->thread->flush_ns += duration_ns;
	if (lane->depth)
		frame_add_inner_time(&lane->frames[lane->depth - 1], duration_ns);
	if (lane->state == LANE_STARTING)
		lane_run(state, lane);
	/* libovni flushes once more after the thread's end. */
	if (state->hooks.flush && lane->flush_is_drain && lane->state != LANE_EMPTY)
		state->hooks.flush(state->context, lane->thread, lane->flush_start_ns,
				   lane->now_ns);
}

static int take_model_event(struct replay_state *state, struct lane *lane,
			    const struct event *event)
{
	const struct event_info *info = event_info_find(event->mcv);
	if (info && info->channel == ON_MPI)
		return take_mpi_event(state, lane, info, event->offset);
	/* The ovni model's other events tell of CPUs and of the stream itself. */
	if (!state->channels.end || (info && info->role == ROLE_POINT && (char)event->mcv == 'O'))
		return 0;
	if (lane->state == LANE_STARTING)
		lane_run(state, lane);
	if (lane->state == LANE_RUNNING)
		channels_take(&state->channels, info, event, lane->thread, lane->now_ns);
	else
		state->channels.left_out[event->mcv & UINT8_MAX]++;
	return 0;
}

static int take_other_event(struct replay_state *state, struct lane *lane,
			    const struct event *event)
{
	uint32_t mcv = event->mcv;
	if (mcv == EVENT_THREAD_START) {
		lane_start_thread(state, lane);
	} else if (mcv == EVENT_THREAD_END) {
		lane_stop_thread(state, lane, reader_stream_goes_on(state->reader));
	} else if (mcv == EVENT_FLUSH_BEGIN) {
		lane->is_flushing = lane->flush_is_drain = true;
		lane->flush_start_ns = lane->now_ns;
	} else if (mcv == EVENT_FLUSH_END) {
		end_flush(state, lane);
	} else {
		return take_model_event(state, lane, event);
	}
	return 0;
}

static int take_event(struct replay_state *state, struct lane *lane, const struct event *event)
{
	if (event->clock_ns >= lane->now_ns)
		lane->now_ns = event->clock_ns;
	else
		state->late_event_count++;
	if (event->mcv == EVENT_MARK_PUSH || event->mcv == EVENT_MARK_POP ||
	    event->mcv == EVENT_MARK_SET)
		return take_mark(state, lane, event);
	if (event->mcv == EVENT_RECORD)
		return take_record(state, lane, event);
	if ((event->mcv & 0xff) == MPI_MODEL && lane->stream->format &&
	    event->payload_size == sizeof(struct short_message))
		keep_short_message(lane, event);
	bool waits = event->mcv == EVENT_COOL || event->mcv == EVENT_PAUSE;
	if (waits && lane->depth)
		lane->frames[lane->depth - 1].call.waited = true;
	if ((waits || event->mcv == EVENT_RESUME) && lane_is_in_own_call(lane))
		return 0;
	return take_other_event(state, lane, event);
}

int replay_events(struct replay_state *state)
{
	struct event event;
	int result;
	while ((result = reader_step(state->reader, &event)) > 0) {
		struct lane *lane = ARRAY_AT(state->lanes, state->lane_count, event.stream->index);
		lane->stream = event.stream;
		state->replay.event_count++;
		if (state->hooks.event)
			state->hooks.event(state->context, &event);
		result = take_event(state, lane, &event);
		if (result < 0)
			break;
		if (!state->hooks.sees_every_event && lane->stream->format)
			replay_plain_calls(state);
	}
	return result;
}
