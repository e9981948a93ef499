/* Perfetto's protobuf: a run of TracePackets on one sequence, with interned names. */
#include "cli/base/escape.h"
#include "cli/formats/call_paths.h"
#include "cli/formats/protobuf.h"
#include "cli/formats/timeline.h"

/* Field numbers of perfetto_trace.proto, by message. */
enum { TRACE_PACKET = 1 };
enum {
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_TRACK = 60,
	PACKET_SAMPLE = 66,
};
enum {
	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,
	TRACK_COUNTER = 8,
};
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
	EVENT_CATEGORY_ID = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_ID = 10,
	EVENT_TRACK = 11,
	EVENT_COUNTER_VALUE = 30,
	EVENT_FLOW = 47,
	EVENT_FLOW_END = 48,
};
enum {
	INTERNED_CATEGORY = 1,
	INTERNED_NAME = 2,
	INTERNED_KEY = 3,
	INTERNED_FUNCTION_NAME = 5,
	INTERNED_FRAME = 6,
	INTERNED_STACK = 7,
	INTERNED_MAPPING_PATH = 17,
	INTERNED_MAPPING = 19,
	INTERNED_TEXT = 29,
};
enum { FRAME_NAME_ID = 2, FRAME_MAPPING_ID = 3, STACK_FRAME_ID = 2, MAPPING_PATH_ID = 7 };
enum { SAMPLE_PID = 2, SAMPLE_TID = 3, SAMPLE_STACK_ID = 4, SAMPLE_MODE = 5, MODE_USER = 2 };
enum { ENTRY_ID = 1, ENTRY_TEXT = 2 };
enum {
	ANNOTATION_KEY_ID = 1,
	ANNOTATION_INTEGER = 4,
	ANNOTATION_TEXT = 6,
	ANNOTATION_POINTER = 7,
	ANNOTATION_TEXT_ID = 17,
};

enum { TYPE_BEGIN = 1, TYPE_END, TYPE_INSTANT, TYPE_COUNTER };
enum { STATE_CLEARED = 1, NEEDS_STATE = 2 };

/* A track's uuid is its number times UUID_KINDS, plus one of these. */
enum { UUID_PHASES = 1, UUID_PROCESS, UUID_THREAD, UUID_COUNTER, UUID_KINDS };
enum { WRITE_SIZE = 64 * 1024 };

struct perfetto {
	FILE *file;
	/* Whole packets, then the one being built; and what that one interns. */
	struct buffer out, interned;
	size_t packet, event;
	/* Ids by the text; the ids of keys and texts come with the values. */
	struct table names, categories, counters;
	bool known_keys[KEY_LIMIT], *known_texts, has_phases;
	size_t text_count;
	uint64_t flow_count;
	struct call_paths paths;
	/* Ids by path; the indexes of the functions, and the ids of the paths, that are defined. */
	struct table mappings, frames, stacks;
};

static void begin_packet(struct perfetto *perfetto, int flags)
{
	perfetto->packet = begin_message(&perfetto->out, TRACE_PACKET);
	put_number(&perfetto->out, PACKET_SEQUENCE, 1);
	if (flags)
		put_number(&perfetto->out, PACKET_FLAGS, (uint64_t)flags);
}

static void write_packets(struct perfetto *perfetto)
{
	fwrite(perfetto->out.bytes, 1, perfetto->out.size, perfetto->file);
	perfetto->out.size = 0;
}

static void end_packet(struct perfetto *perfetto)
{
	if (perfetto->interned.size)
		put_bytes(&perfetto->out, PACKET_INTERNED, perfetto->interned.bytes,
			  perfetto->interned.size);
	perfetto->interned.size = 0;
	end_message(&perfetto->out, perfetto->packet);
	if (perfetto->out.size >= WRITE_SIZE)
		write_packets(perfetto);
}

static void define(struct perfetto *perfetto, int kind, uint64_t id, const char *text)
{
	size_t entry = begin_message(&perfetto->interned, (uint64_t)kind);
	put_number(&perfetto->interned, ENTRY_ID, id);
	put_string(&perfetto->interned, ENTRY_TEXT, text);
	end_message(&perfetto->interned, entry);
}

static uint64_t intern(struct perfetto *perfetto, struct table *ids, int kind, const char *text)
{
	bool is_new;
	size_t id = table_id_bytes(ids, text, strlen(text), &is_new);
	if (is_new)
		define(perfetto, kind, id, text);
	return id;
}

static void begin_event(struct perfetto *perfetto, int type, uint64_t track_uuid, int64_t time_ns)
{
	begin_packet(perfetto, NEEDS_STATE);
	put_number(&perfetto->out, PACKET_TIME, (uint64_t)time_ns);
	perfetto->event = begin_message(&perfetto->out, PACKET_EVENT);
	put_number(&perfetto->out, EVENT_TYPE, (uint64_t)type);
	put_number(&perfetto->out, EVENT_TRACK, track_uuid);
}

static void end_event(struct perfetto *perfetto)
{
	end_message(&perfetto->out, perfetto->event);
	end_packet(perfetto);
}

static void name_event(struct perfetto *perfetto, const char *name, const char *category)
{
	put_number(&perfetto->out, EVENT_NAME_ID,
		   intern(perfetto, &perfetto->names, INTERNED_NAME, name));
	put_number(&perfetto->out, EVENT_CATEGORY_ID,
		   intern(perfetto, &perfetto->categories, INTERNED_CATEGORY, category));
}

static void annotate(struct perfetto *perfetto, const struct value *value)
{
	struct buffer *out = &perfetto->out;
	if (!perfetto->known_keys[value->key])
		define(perfetto, INTERNED_KEY, (uint64_t)value->key, value_key_name(value->key));
	perfetto->known_keys[value->key] = true;
	size_t annotation = begin_message(out, EVENT_ANNOTATION);
	put_number(out, ANNOTATION_KEY_ID, (uint64_t)value->key);
	if (value->text_id) {
		bool *is_known =
			ARRAY_AT(perfetto->known_texts, perfetto->text_count, value->text_id);
		if (!*is_known)
			define(perfetto, INTERNED_TEXT, value->text_id, value->text);
		*is_known = true;
		put_number(out, ANNOTATION_TEXT_ID, value->text_id);
	} else if (value->type == VALUE_TEXT) {
		put_string(out, ANNOTATION_TEXT, value->text);
	} else {
		put_number(out,
			   value->type == VALUE_ADDRESS ? ANNOTATION_POINTER : ANNOTATION_INTEGER,
			   (uint64_t)value->number);
	}
	end_message(out, annotation);
}

static void end_event_with(struct perfetto *perfetto, const struct values *values)
{
	for (size_t i = 0; i < values->count; i++)
		annotate(perfetto, &values->items[i]);
	end_event(perfetto);
}

static uint64_t thread_uuid(const struct track *track)
{
	return track->index * UUID_KINDS + UUID_THREAD;
}

static void begin_track(struct perfetto *perfetto, uint64_t uuid)
{
	begin_packet(perfetto, 0);
	perfetto->event = begin_message(&perfetto->out, PACKET_TRACK);
	put_number(&perfetto->out, TRACK_UUID, uuid);
}

/* Also at a thread's end: the later names replace the earlier. */
static void describe_track(struct timeline *timeline, struct track *track)
{
	struct perfetto *perfetto = timeline->context;
	struct buffer *out = &perfetto->out;
	char *process_name = track_process_name(track), *thread_name = track_name(track);
	begin_track(perfetto, track->thread->process->index * UUID_KINDS + UUID_PROCESS);
	size_t message = begin_message(out, TRACK_PROCESS);
	put_number(out, PROCESS_PID, (uint64_t)track->pid);
	put_string(out, PROCESS_NAME, process_name);
	end_message(out, message);
	end_event(perfetto);

	begin_track(perfetto, thread_uuid(track));
	message = begin_message(out, TRACK_THREAD);
	put_number(out, THREAD_PID, (uint64_t)track->pid);
	put_number(out, THREAD_TID, (uint64_t)track->tid);
	put_string(out, THREAD_NAME, thread_name);
	end_message(out, message);
	end_event(perfetto);
	free(process_name);
	free(thread_name);
}

static void on_enter(struct timeline *timeline, struct track *track, const struct span *span)
{
	begin_event(timeline->context, TYPE_BEGIN, thread_uuid(track), span->start_ns);
	name_event(timeline->context, span->label->name, span->label->category);
	end_event(timeline->context);
}

static void on_leave(struct timeline *timeline, struct track *track, const struct span *span)
{
	begin_event(timeline->context, TYPE_END, thread_uuid(track), span->end_ns);
	end_event_with(timeline->context, &timeline->values);
}

static uint64_t counter_uuid(struct perfetto *perfetto, const struct track *track,
			     const char *title)
{
	char *key = format_string("%zu %s", track->index, title);
	bool is_new;
	uint64_t uuid =
		table_id_bytes(&perfetto->counters, key, strlen(key), &is_new) * UUID_KINDS +
		UUID_COUNTER;
	free(key);
	if (is_new) {
		begin_track(perfetto, uuid);
		put_number(&perfetto->out, TRACK_PARENT, thread_uuid(track));
		put_string(&perfetto->out, TRACK_NAME, title);
		put_string(&perfetto->out, TRACK_COUNTER, "");
		end_event(perfetto);
	}
	return uuid;
}

static void on_note(struct timeline *timeline, struct track *track, const struct note *note)
{
	struct perfetto *perfetto = timeline->context;
	const struct value *values = timeline->values.items;
	if (note->kind == NOTE_MARK) {
		begin_event(perfetto, TYPE_COUNTER, counter_uuid(perfetto, track, values[0].text),
			    note->time_ns);
		put_number(&perfetto->out, EVENT_COUNTER_VALUE, (uint64_t)values[1].number);
		end_event(perfetto);
		return;
	}
	begin_event(perfetto, TYPE_INSTANT, thread_uuid(track), note->time_ns);
	name_event(perfetto, note_names[note->kind], "note");
	end_event_with(perfetto, &timeline->values);
}

static uint64_t mapping_id(struct perfetto *perfetto, const char *module)
{
	/* Readers put a slash before each part of a path. */
	char *path = escape_to_utf8(module + (*module == '/'), strlen(module) - (*module == '/'));
	size_t known_count = perfetto->mappings.count;
	uint64_t id = intern(perfetto, &perfetto->mappings, INTERNED_MAPPING_PATH, path);
	free(path);
	if (id > known_count) {
		size_t entry = begin_message(&perfetto->interned, INTERNED_MAPPING);
		put_number(&perfetto->interned, ENTRY_ID, id);
		put_number(&perfetto->interned, MAPPING_PATH_ID, id);
		end_message(&perfetto->interned, entry);
	}
	return id;
}

static void define_frame(struct perfetto *perfetto, const struct function *function)
{
	uint64_t id = function->index + 1, mapping = mapping_id(perfetto, function->module ?: "");
	char *name = escape_to_utf8(function->name, strlen(function->name));
	define(perfetto, INTERNED_FUNCTION_NAME, id, name);
	free(name);
	size_t entry = begin_message(&perfetto->interned, INTERNED_FRAME);
	put_number(&perfetto->interned, ENTRY_ID, id);
	put_number(&perfetto->interned, FRAME_NAME_ID, id);
	put_number(&perfetto->interned, FRAME_MAPPING_ID, mapping);
	end_message(&perfetto->interned, entry);
}

static void define_stack(struct perfetto *perfetto, const struct call_path *path)
{
	uint64_t frames[STACK_PLACE_LIMIT];
	for (const struct call_path *frame = path; frame; frame = frame->caller) {
		frames[frame->depth - 1] = frame->function->index + 1;
		if (table_add(&perfetto->frames, frame->function->index))
			define_frame(perfetto, frame->function);
	}
	size_t entry = begin_message(&perfetto->interned, INTERNED_STACK);
	put_number(&perfetto->interned, ENTRY_ID, path->id);
	for (size_t i = 0; i < path->depth; i++)
		put_number(&perfetto->interned, STACK_FRAME_ID, frames[i]);
	end_message(&perfetto->interned, entry);
}

static void on_sample(struct timeline *timeline, struct track *track, const struct sample *sample,
		      struct time_span span)
{
	struct perfetto *perfetto = timeline->context;
	const struct call_path *path = call_path_of_sample(&perfetto->paths, &sample->site);
	if (table_add(&perfetto->stacks, path->id))
		define_stack(perfetto, path);
	/* Perfetto's samples have no weight. */
	for (int count = sample_period_count(sample); count > 0; count--) {
		begin_packet(perfetto, NEEDS_STATE);
		put_number(&perfetto->out, PACKET_TIME, (uint64_t)span.end_ns);
		perfetto->event = begin_message(&perfetto->out, PACKET_SAMPLE);
		put_number(&perfetto->out, SAMPLE_PID, (uint64_t)track->pid);
		put_number(&perfetto->out, SAMPLE_TID, (uint64_t)track->tid);
		put_number(&perfetto->out, SAMPLE_STACK_ID, path->id);
		put_number(&perfetto->out, SAMPLE_MODE, MODE_USER);
		end_event(perfetto);
	}
}

static void on_phase(struct timeline *timeline, const char *name, int64_t start_ns, int64_t end_ns)
{
	struct perfetto *perfetto = timeline->context;
	if (!perfetto->has_phases) {
		perfetto->has_phases = true;
		begin_track(perfetto, UUID_PHASES);
		put_string(&perfetto->out, TRACK_NAME, "Phases");
		end_event(perfetto);
	}
	begin_event(perfetto, TYPE_BEGIN, UUID_PHASES, start_ns);
	name_event(perfetto, name, "phase");
	end_event(perfetto);
	begin_event(perfetto, TYPE_END, UUID_PHASES, end_ns);
	end_event(perfetto);
}

/* An instant at each end: one tied to the wait itself would point back in time,
 * to where the wait began. */
static void put_arrow_end(struct perfetto *perfetto, const struct link *arrow,
			  const struct track *track, int64_t time_ns, uint64_t field)
{
	begin_event(perfetto, TYPE_INSTANT, thread_uuid(track), time_ns);
	name_event(perfetto, link_kind_names[arrow->kind], "arrow");
	put_varint(&perfetto->out, field << 3 | WIRE_FIXED);
	buffer_add_little(&perfetto->out, perfetto->flow_count, 8);
	end_event(perfetto);
}

static void on_arrow(struct timeline *timeline, const struct link *arrow, struct track *from,
		     struct track *to)
{
	struct perfetto *perfetto = timeline->context;
	perfetto->flow_count++;
	put_arrow_end(perfetto, arrow, from, arrow->from_ns, EVENT_FLOW);
	put_arrow_end(perfetto, arrow, to, arrow->to_ns, EVENT_FLOW_END);
}

int perfetto_export(struct export_job *job)
{
	static const struct timeline_hooks hooks = {
		.track_begin = describe_track,
		.track_end = describe_track,
		.enter = on_enter,
		.leave = on_leave,
		.note = on_note,
		.sample = on_sample,
		.phase = on_phase,
		.arrow = on_arrow,
		.must_nest = true,
		.call_values = VALUES_DERIVED,
	};
	struct perfetto perfetto = {.file = job->file};
	/* Without this packet, readers silently drop all that use an interned name. */
	begin_packet(&perfetto, STATE_CLEARED);
	end_packet(&perfetto);
	int result = timeline_run(job, &hooks, &perfetto);
	write_packets(&perfetto);
	table_clear(&perfetto.names, NULL);
	table_clear(&perfetto.categories, NULL);
	table_clear(&perfetto.counters, NULL);
	table_clear(&perfetto.mappings, NULL);
	table_clear(&perfetto.frames, NULL);
	table_clear(&perfetto.stacks, NULL);
	call_paths_clear(&perfetto.paths);
	free(perfetto.known_texts);
	free(perfetto.out.bytes);
	free(perfetto.interned.bytes);
	return result;
}
