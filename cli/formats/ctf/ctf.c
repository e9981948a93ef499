/* The stream files of CTF: packets of events with compact headers. */
#include "cli/formats/ctf/ctf.h"
#include "cli/base/buffer.h"

#include <sys/random.h>

enum { PACKET_HEADER_SIZE = 88, PACKET_SIZE = 32 * 1024 };
#define PACKET_MAGIC 0xC1FC1FC1

/* Readers keep every stream file open, so the file of a thread that has ended
 * goes on with a later thread. Each packet says whose it is. */
struct ctf_stream {
	size_t number;
	const struct track *track;
	/* Events, after room for the header. */
	struct buffer packet;
	int64_t packet_start_ns, last_ns;
	uint64_t packet_count, discarded_count;
};

struct ctf {
	struct destination *destination;
	ctf_metadata_writer *write_metadata;
	struct ctf_schema schema;
	struct ctf_stream **streams, **idle;
	/* `idle` is a queue, from `first_idle` on: the longest idle comes first. */
	size_t stream_count, idle_count, first_idle;
	struct buffer class_key;
};

static void begin_packet(struct ctf_stream *stream, int64_t time_ns)
{
	buffer_reserve(&stream->packet, PACKET_HEADER_SIZE);
	stream->packet.size = PACKET_HEADER_SIZE;
	stream->packet_start_ns = stream->last_ns = time_ns;
}

static void end_packet(struct ctf *ctf, struct ctf_stream *stream)
{
	struct buffer *packet = &stream->packet;
	size_t size = packet->size;
	if (!size)
		return;
	packet->size = 0;
	buffer_add_little(packet, PACKET_MAGIC, 4);
	buffer_add(packet, ctf->schema.uuid, CTF_UUID_SIZE);
	buffer_add_little(packet, 0, 4);
	buffer_add_little(packet, stream->number, 8);
	buffer_add_little(packet, (uint64_t)stream->packet_start_ns, 8);
	buffer_add_little(packet, (uint64_t)stream->last_ns, 8);
	buffer_add_little(packet, size * 8, 8);
	buffer_add_little(packet, size * 8, 8);
	buffer_add_little(packet, stream->packet_count++, 8);
	buffer_add_little(packet, stream->discarded_count, 8);
	buffer_add_little(packet, (uint64_t)stream->track->thread->process->pid, 4);
	buffer_add_little(packet, (uint64_t)stream->track->thread->tid, 4);
	char *name = format_string("stream_%zu", stream->number);
	destination_append(ctf->destination, name, packet->bytes, size);
	free(name);
	packet->size = 0;
}

static uint32_t class_id(struct ctf *ctf, const char *name, bool has_call,
			 const struct value *values, size_t count)
{
	struct buffer *key = &ctf->class_key;
	key->size = 0;
	buffer_add(key, &name, sizeof name);
	for (size_t i = 0; i < count; i++)
		buffer_add_little(key, (uint64_t)values[i].key << 8 | values[i].type, 2);
	struct ctf_class *class =
		table_object_bytes(&ctf->schema.classes, key->bytes, key->size, sizeof *class);
	if (class->name)
		return class->id;
	class->id = (uint32_t)ctf->schema.classes.count - 1;
	class->name = name;
	if (has_call)
		ARRAY_APPEND(class->fields, class->field_count,
			     (struct ctf_field){"call", CTF_CALL});
	for (size_t i = 0; i < count; i++)
		ARRAY_APPEND(class->fields, class->field_count,
			     (struct ctf_field){value_key_name(values[i].key),
						(enum ctf_type)values[i].type});
	return class->id;
}

static void add_event(struct ctf *ctf, struct ctf_stream *stream, const char *name, int64_t time_ns,
		      const struct label *call, const struct value *values, size_t count)
{
	struct buffer *packet = &stream->packet;
	if (!packet->size)
		begin_packet(stream, time_ns);
	uint32_t id = class_id(ctf, name, call, values, count);
	/* The reader makes up for one wrap of the short time, and no more. */
	if (id < CTF_EXTENDED_ID && time_ns - stream->last_ns < 1 << CTF_COMPACT_TIME_BITS) {
		buffer_add_little(packet, id | (uint64_t)time_ns << (32 - CTF_COMPACT_TIME_BITS),
				  4);
	} else {
		buffer_add_little(packet, CTF_EXTENDED_ID, 1);
		buffer_add_little(packet, id, 4);
		buffer_add_little(packet, (uint64_t)time_ns, 8);
	}
	stream->last_ns = time_ns;
	if (call)
		buffer_add_little(packet, call->id, 4);
	for (const struct value *value = values; value < values + count; value++) {
		if (value->type == VALUE_TEXT)
			buffer_add(packet, value->text, strlen(value->text) + 1);
		else
			buffer_add_little(packet, (uint64_t)value->number, 8);
	}
	if (packet->size >= PACKET_SIZE)
		end_packet(ctf, stream);
}

static void add_thread_event(struct ctf *ctf, const struct track *track, const char *name,
			     int64_t time_ns)
{
	char *thread_name = track_name(track), *process_name = track_process_name(track);
	const struct value values[] = {
		{.key = FIELD_NAME, .type = VALUE_TEXT, .text = thread_name},
		{.key = KEY_PROGRAM, .type = VALUE_TEXT, .text = process_name},
	};
	add_event(ctf, track->state, name, time_ns, NULL, values, COUNT_OF(values));
	free(thread_name);
	free(process_name);
}

static void on_track_begin(struct timeline *timeline, struct track *track)
{
	struct ctf *ctf = timeline->context;
	struct ctf_stream *stream;
	if (ctf->first_idle < ctf->idle_count &&
	    ctf->idle[ctf->first_idle]->last_ns < track->start_ns) {
		stream = ctf->idle[ctf->first_idle++];
	} else {
		stream = allocate(sizeof *stream);
		stream->number = ctf->stream_count;
		ARRAY_APPEND(ctf->streams, ctf->stream_count, stream);
	}
	stream->track = track;
	track->state = stream;
	add_thread_event(ctf, track, "thread_begin", track->start_ns);
}

static void on_track_end(struct timeline *timeline, struct track *track)
{
	struct ctf *ctf = timeline->context;
	struct ctf_stream *stream = track->state;
	add_thread_event(ctf, track, "thread_end", track->end_ns);
	end_packet(ctf, stream);
	free(stream->packet.bytes);
	stream->packet = (struct buffer){0};
	ARRAY_APPEND(ctf->idle, ctf->idle_count, stream);
}

static void add_span_event(struct timeline *timeline, const struct track *track,
			   const struct span *span, bool is_end)
{
	static const char *const names[][2] = {
		[SPAN_CALL] = {"call_begin", "call_end"},
		[SPAN_REGION] = {"region_begin", "region_end"},
		[SPAN_FLUSH] = {"flush_begin", "flush_end"},
		[SPAN_PAUSE] = {"pause_begin", "pause_end"},
		[SPAN_OFF_CPU] = {"off_cpu_begin", "off_cpu_end"},
		[SPAN_STATE] = {"state_begin", "state_end"},
		[SPAN_IDLE] = {"state_begin", "state_end"},
	};
	const struct label *label = span->label;
	int64_t time_ns = is_end ? span->end_ns : span->start_ns;
	const struct value values[] = {
		{.key = FIELD_NAME, .type = VALUE_TEXT, .text = label->name},
		{.key = FIELD_TASK, .type = VALUE_INTEGER, .number = span->value},
	};
	bool has_name = label->kind != SPAN_FLUSH && label->kind != SPAN_OFF_CPU;
	if (label->kind == SPAN_CALL)
		add_event(timeline->context, track->state, names[SPAN_CALL][is_end], time_ns, label,
			  timeline->values.items, is_end ? timeline->values.count : 0);
	else
		add_event(timeline->context, track->state, names[label->kind][is_end], time_ns,
			  NULL, values, span->value ? COUNT_OF(values) : has_name);
}

static void on_enter(struct timeline *timeline, struct track *track, const struct span *span)
{
	add_span_event(timeline, track, span, false);
}

static void on_leave(struct timeline *timeline, struct track *track, const struct span *span)
{
	add_span_event(timeline, track, span, true);
}

static void on_note(struct timeline *timeline, struct track *track, const struct note *note)
{
	struct ctf *ctf = timeline->context;
	struct ctf_stream *stream = track->state;
	/* Readers take the loss from the difference between two packets' counts. */
	if (note->kind == NOTE_LOSS) {
		end_packet(ctf, stream);
		stream->discarded_count += note->loss.events;
	}
	add_event(ctf, stream, note_names[note->kind], note->time_ns, NULL, timeline->values.items,
		  timeline->values.count);
	if (note->kind == NOTE_LOSS)
		end_packet(ctf, stream);
}

static void on_finish(struct timeline *timeline)
{
	struct ctf *ctf = timeline->context;
	ctf->schema.labels = &timeline->labels;
	ctf->schema.wall_origin_ns = MAX(timeline->wall_origin_ns, 0);
	FILE *file = destination_create(ctf->destination, "metadata");
	ctf->write_metadata(file, &ctf->schema);
	fclose(file);
}

static void free_class(void *class)
{
	free(((struct ctf_class *)class)->fields);
	free(class);
}

int ctf_write(struct export_job *job, ctf_metadata_writer *write_metadata)
{
	static const struct timeline_hooks hooks = {
		.track_begin = on_track_begin,
		.track_end = on_track_end,
		.enter = on_enter,
		.leave = on_leave,
		.note = on_note,
		.finish = on_finish,
		.call_values = VALUES_DERIVED,
	};
	struct ctf ctf = {.destination = job->destination, .write_metadata = write_metadata};
	/* Readers join traces of one UUID, so each export has its own, of version 4. */
	uint8_t *uuid = ctf.schema.uuid;
	if (getentropy(uuid, CTF_UUID_SIZE) < 0)
		return fail_errno(job->destination->name, "make a UUID");
	uuid[6] = (uuid[6] & 0x0f) | 0x40;
	uuid[8] = (uuid[8] & 0x3f) | 0x80;

	int result = timeline_run(job, &hooks, &ctf);
	for (size_t i = 0; i < ctf.stream_count; i++) {
		free(ctf.streams[i]->packet.bytes);
		free(ctf.streams[i]);
	}
	table_clear(&ctf.schema.classes, free_class);
	free(ctf.streams);
	free(ctf.idle);
	free(ctf.class_key.bytes);
	return result;
}
