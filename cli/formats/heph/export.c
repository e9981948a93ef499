/* The Heph export: one event for each span, written when it ends. Heph's own
 * converter takes no arrays and escapes no strings, so events carry what was
 * recorded, and nothing that can be derived from it. */
#include "cli/formats/heph/heph.h"
#include "cli/formats/timeline.h"

/* Threads have the streams after it. */
enum { PHASE_STREAM = 0 };

/* The converter reads into a buffer, refills it once fewer than REFILL_SIZE bytes
 * are left, and fails on a packet that is not whole in it. */
enum { CONVERTER_BUFFER_SIZE = 4096, CONVERTER_REFILL_SIZE = 128 };

struct heph {
	struct buffer packet, epoch;
	/* What would be left in the converter's buffer. */
	size_t buffered;
	/* By stream. */
	uint32_t *counters;
	size_t stream_count;
};

static uint32_t *counter_of(struct heph *heph, uint32_t stream)
{
	return ARRAY_AT(heph->counters, heph->stream_count, stream);
}

static uint32_t stream_of(const struct track *track)
{
	return PHASE_STREAM + 1 + (uint32_t)track->index;
}

static void write_packet(const struct timeline *timeline, const struct buffer *packet)
{
	struct heph *heph = timeline->context;
	fwrite(packet->bytes, 1, packet->size, timeline->job->file);
	heph->buffered = heph->buffered >= packet->size + CONVERTER_REFILL_SIZE
				 ? heph->buffered - packet->size
				 : CONVERTER_BUFFER_SIZE;
}

static void write_epoch_once(struct timeline *timeline)
{
	struct heph *heph = timeline->context;
	if (heph->epoch.size)
		return;
	heph_begin_epoch(&heph->epoch, (uint64_t)timeline->wall_origin_ns);
	heph_end_packet(&heph->epoch);
	write_packet(timeline, &heph->epoch);
}

/* The epoch may be repeated anywhere, so it serves as padding up to the refill. */
static void keep_packet_whole(const struct timeline *timeline)
{
	const struct heph *heph = timeline->context;
	while (heph->packet.size > heph->buffered && heph->packet.size <= CONVERTER_BUFFER_SIZE)
		write_packet(timeline, &heph->epoch);
}

static void write_event(struct timeline *timeline, uint32_t stream, uint64_t substream,
			const char *description, int64_t start_ns, int64_t end_ns)
{
	struct heph *heph = timeline->context;
	write_epoch_once(timeline);
	heph_begin_event(&heph->packet, &(struct heph_event){
						.stream = stream,
						.counter = (*counter_of(heph, stream))++,
						.substream = substream,
						.start_ns = (uint64_t)start_ns,
						.end_ns = (uint64_t)end_ns,
						.description = {description, strlen(description)},
					});
	for (size_t i = 0; i < timeline->values.count; i++) {
		const struct value *value = &timeline->values.items[i];
		static const int types[] = {
			[VALUE_INTEGER] = HEPH_SIGNED,
			[VALUE_ADDRESS] = HEPH_UNSIGNED,
			[VALUE_TEXT] = HEPH_STRING,
		};
		heph_begin_attribute(&heph->packet, value_key_name(value->key), types[value->type]);
		if (value->type == VALUE_TEXT)
			heph_add_string(&heph->packet, value->text, strlen(value->text));
		else
			buffer_add_big(&heph->packet, (uint64_t)value->number, 8);
	}
	heph_end_packet(&heph->packet);
	keep_packet_whole(timeline);
	write_packet(timeline, &heph->packet);
}

static void on_leave(struct timeline *timeline, struct track *track, const struct span *span)
{
	write_event(timeline, stream_of(track), span->call ? HEPH_CALLS : HEPH_OTHER,
		    span->label->name, span->start_ns, span->end_ns);
}

static void on_note(struct timeline *timeline, struct track *track, const struct note *note)
{
	if (note->kind == NOTE_PHASE)
		return;
	write_event(timeline, stream_of(track), HEPH_OTHER, note_names[note->kind], note->time_ns,
		    note->time_ns);
	/* A gap in the counter is how the format says that events are missing. */
	*counter_of(timeline->context, stream_of(track)) += (uint32_t)note->loss.calls;
}

static void on_phase(struct timeline *timeline, const char *name, int64_t start_ns, int64_t end_ns)
{
	write_event(timeline, PHASE_STREAM, HEPH_OTHER, name, start_ns, end_ns);
}

static void on_track_end(struct timeline *timeline, struct track *track)
{
	struct values *values = &timeline->values;
	values_add_number(values, FIELD_PID, track->pid);
	values_add_number(values, FIELD_TID, track->tid);
	values_add_text(values, FIELD_NAME, track->thread->name);
	values_add_text(values, KEY_PROGRAM, track->thread->process->image->program);
	write_event(timeline, stream_of(track), HEPH_LIFE, HEPH_THREAD_DESCRIPTION, track->start_ns,
		    track->end_ns);
	values_clear(values);
}

static void on_idle(struct timeline *timeline)
{
	fflush(timeline->job->file);
}

int heph_export(struct export_job *job)
{
	static const struct timeline_hooks hooks = {
		.track_end = on_track_end,
		.leave = on_leave,
		.note = on_note,
		.phase = on_phase,
		.finish = write_epoch_once,
		.idle = on_idle,
		.call_values = VALUES_RECORDED,
	};
	struct heph heph = {.buffered = CONVERTER_BUFFER_SIZE};
	int result = timeline_run(job, &hooks, &heph);
	free(heph.packet.bytes);
	free(heph.epoch.bytes);
	free(heph.counters);
	return result;
}
