/* Writes the threads of a Heph trace as ovni streams. An event becomes a mark, with
 * its attributes in a record; one from our own export becomes its call again. */
#include "cli/formats/heph/import.h"
#include "calls/table.h"
#include "cli/base/destination.h"
#include "cli/base/escape.h"
#include "cli/base/json.h"
#include "cli/base/progress.h"
#include "cli/formats/heph/plan.h"
#include "cli/trace/limits.h"

#include <errno.h>
#include <inttypes.h>

enum { LABEL_SIZE_LIMIT = 511, DESCRIPTION_LIMIT = 100000 };
enum { WRITE_SIZE = 256 * 1024, PLAIN_EVENT_ROOM = EVENT_HEADER_SIZE + EVENT_PAYLOAD_LIMIT };

struct description {
	int64_t mark_value;
	/* A bit for each mark type that it is used with. */
	uint64_t mark_types;
	/* 0 unless it names a call. */
	int call_id;
};

struct open_event {
	const struct heph_entry *entry;
	int64_t value;
	int type;
	bool waits;
};

struct importer {
	struct heph_file file;
	struct heph_plan plan;
	struct destination *destination;
	struct table descriptions, field_tags;
	bool used_calls[CALL_ID_LIMIT], has_calls;
	/* Of the thread being written. */
	struct buffer out;
	const struct heph_thread *thread;
	/* The last to end comes first. */
	struct open_event *open;
	size_t depth, deepest;
	bool is_waiting;
	/* 0, or a negative errno whose cause has been printed. */
	int error;
};

static void commit(struct buffer *out, const uint8_t *end)
{
	out->size = (size_t)(end - out->bytes);
}

static void put_event(struct buffer *out, uint32_t mcv, uint64_t clock_ns)
{
	commit(out, event_put(buffer_reserve(out, PLAIN_EVENT_ROOM), mcv, clock_ns, NULL, 0));
}

static void put_mark(struct buffer *out, uint32_t mcv, uint64_t clock_ns,
		     const struct open_event *event)
{
	commit(out, event_put_mark(buffer_reserve(out, PLAIN_EVENT_ROOM), mcv, clock_ns,
				   event->value, event->type));
}

static void put_record(struct buffer *out, enum record_kind kind, uint64_t clock_ns,
		       const struct fields *fields)
{
	size_t size = JUMBO_HEADER_SIZE + 1;
	for (int tag = 0; (tag = fields_next(fields, tag));)
		size += NUMBER_FIELD_SIZE_LIMIT +
			(tag < FIRST_TEXT_FIELD ? 0 : fields_text(fields, tag).size);
	uint8_t *event = buffer_reserve(out, size), *to = record_begin(event, kind);
	for (int tag = 0; (tag = fields_next(fields, tag));) {
		if (tag < FIRST_TEXT_FIELD) {
			to = record_put_number(to, tag, fields->numbers[tag]);
		} else {
			struct text text = fields_text(fields, tag);
			to = record_put_text(to, tag, text.size ? text.bytes : "", text.size);
		}
	}
	commit(out, record_finish(event, to, clock_ns));
}

/* The export turns some texts into words for people, which cannot be turned back. */
static bool restore_field(const struct importer *importer, struct heph_attribute attribute,
			  struct fields *fields)
{
	int tag = (int)(intptr_t)table_get_bytes(&importer->field_tags, attribute.name.bytes,
						 attribute.name.size);
	if (!tag || fields_has(fields, tag))
		return false;
	if (tag < FIRST_TEXT_FIELD &&
	    (attribute.type == HEPH_SIGNED || attribute.type == HEPH_UNSIGNED)) {
		fields_set_number(fields, tag, (int64_t)heph_take_number(&attribute.value, 8));
		return true;
	}
	if (field_table[tag].format != READS_AS_TEXT || attribute.type != HEPH_STRING ||
	    tag == FIELD_ATTRIBUTES)
		return false;
	fields_set_text(fields, tag, heph_take_string(&attribute.value));
	return true;
}

static void put_values(struct importer *importer, const struct open_event *event, uint64_t clock_ns)
{
	struct heph_event header;
	struct heph_cursor cursor = heph_read_event(&importer->file, event->entry->offset, &header);
	struct fields fields;
	fields.has_number = fields.has_text = 0;
	cJSON *others = NULL;
	for (struct heph_attribute attribute; heph_next_attribute(&cursor, &attribute);) {
		if (event->type == MARK_TYPE_CALL && (text_equals(attribute.name, "waited") ||
						      restore_field(importer, attribute, &fields)))
			continue;
		char *name = escape_to_utf8(attribute.name.bytes, attribute.name.size);
		others = others ? others : cJSON_CreateObject();
		cJSON_AddItemToObject(others, name, heph_attribute_to_json(attribute));
		free(name);
	}
	char *json = others ? json_to_exact_text(others, false) : NULL;
	if (json)
		fields_set_text(&fields, FIELD_ATTRIBUTES, (struct text){json, strlen(json)});
	if (header.substream && !importer->plan.is_own)
		fields_set_number(&fields, FIELD_SUBSTREAM, (int64_t)header.substream);
	size_t start = importer->out.size;
	if (fields.has_number || fields.has_text)
		put_record(&importer->out, RECORD_CALL, clock_ns, &fields);
	if (importer->out.size - start > EVENT_SIZE_LIMIT && !importer->error)
		importer->error =
			fail(importer->file.name,
			     "packet at byte %zu has attributes that pass the limit of %d MiB",
			     event->entry->offset, EVENT_SIZE_LIMIT >> 20);
	cJSON_Delete(others);
	free(json);
}

static void close_events(struct importer *importer, uint64_t until_ns)
{
	while (importer->depth && importer->open[importer->depth - 1].entry->end_ns <= until_ns) {
		const struct open_event *event = &importer->open[--importer->depth];
		uint64_t end_ns = event->entry->end_ns;
		if (event->waits) {
			put_event(&importer->out, EVENT_PAUSE, end_ns);
			put_event(&importer->out, EVENT_RESUME, end_ns);
			importer->is_waiting = false;
		}
		if (!importer->thread->is_crowded)
			put_values(importer, event, end_ns);
		put_mark(&importer->out, EVENT_MARK_POP, end_ns, event);
	}
}

static bool is_call(const struct importer *importer, const struct heph_entry *entry,
		    const struct description *description)
{
	return description->call_id && !entry->mark_type &&
	       importer->plan.threads[entry->thread].holds_calls;
}

static void open_event(struct importer *importer, const struct heph_entry *entry)
{
	struct heph_event header;
	struct heph_cursor cursor = heph_read_event(&importer->file, entry->offset, &header);
	const struct description *description = table_get_bytes(
		&importer->descriptions, header.description.bytes, header.description.size);
	struct open_event event = {entry, description->mark_value, (int)entry->mark_type, false};
	if (is_call(importer, entry, description)) {
		event = (struct open_event){entry, description->call_id, MARK_TYPE_CALL, false};
		for (struct heph_attribute attribute; heph_next_attribute(&cursor, &attribute);)
			event.waits |=
				!importer->is_waiting && text_equals(attribute.name, "waited");
	}
	put_mark(&importer->out, EVENT_MARK_PUSH, entry->start_ns, &event);
	if (event.waits) {
		put_event(&importer->out, EVENT_COOL, entry->start_ns);
		importer->is_waiting = true;
	}
	/* A record belongs to the mark that opened last, which here may not close first. */
	if (importer->thread->is_crowded)
		put_values(importer, &event, entry->start_ns);
	struct open_event *place = ARRAY_AT(importer->open, importer->deepest, importer->depth++);
	for (; place > importer->open && place[-1].entry->end_ns < entry->end_ns; place--)
		place[0] = place[-1];
	*place = event;
}

static void begin_stream(struct importer *importer, const struct heph_thread *thread)
{
	struct buffer *out = &importer->out;
	buffer_add(out, STREAM_HEADER, STREAM_HEADER_SIZE);
	/* The emulator refuses a stream whose first event is an hour after another's. */
	struct fields fields = {0};
	if (thread->start_ns > importer->plan.start_ns)
		put_record(out, RECORD_NOTHING, importer->plan.start_ns, &fields);
	commit(out, event_put_thread_start(buffer_reserve(out, PLAIN_EVENT_ROOM), thread->start_ns,
					   VIRTUAL_CPU, -1, 0));
	if (thread->tid == thread->pid) {
		const char *program = thread->program ? thread->program : "heph";
		fields_set_number(&fields, FIELD_CAUSE, BIRTH_START);
		fields_set_number(&fields, FIELD_PID, thread->pid % ALIAS_STEP);
		fields_set_text(&fields, FIELD_PATH, (struct text){program, strlen(program)});
		put_record(out, RECORD_IMAGE, thread->start_ns, &fields);
	}
	fields.has_number = fields.has_text = 0;
	fields_set_text(&fields, FIELD_NAME, (struct text){thread->name, strlen(thread->name)});
	put_record(out, RECORD_THREAD, thread->start_ns, &fields);
	/* Unlike a paused thread, a cooling one has its marks shown by the emulator. */
	importer->is_waiting = thread->is_beside;
	if (thread->is_beside)
		put_event(out, EVENT_COOL, thread->start_ns);
	if (thread->missing_count) {
		fields.has_text = 0;
		fields_set_number(&fields, FIELD_EVENTS, (int64_t)thread->missing_count);
		fields_set_number(&fields, FIELD_CALLS, (int64_t)thread->missing_count);
		fields_set_number(&fields, FIELD_ERRNO, ENODATA);
		put_record(out, RECORD_LOSS, thread->start_ns, &fields);
	}
}

static char *stream_file_name(const struct heph_thread *thread, const char *extension)
{
	return format_string("loom.heph/proc.%d/thread.%d/stream.%s", thread->pid, thread->tid,
			     extension);
}

/* Returns the first entry of the next thread. */
static size_t write_events(struct importer *importer, size_t number, size_t next)
{
	const struct heph_thread *thread = importer->thread = &importer->plan.threads[number];
	const struct heph_file *file = &importer->file;
	struct buffer *out = &importer->out;
	char *name = stream_file_name(thread, "obs");
	out->size = 0;
	begin_stream(importer, thread);
	for (; next < file->entry_count && file->entries[next].thread == number; next++) {
		close_events(importer, file->entries[next].start_ns);
		open_event(importer, &file->entries[next]);
		if (out->size >= WRITE_SIZE) {
			destination_append(importer->destination, name, out->bytes, out->size);
			out->size = 0;
			progress_update(next);
		}
	}
	close_events(importer, UINT64_MAX);
	put_event(out, EVENT_THREAD_END, thread->end_ns);
	destination_append(importer->destination, name, out->bytes, out->size);
	free(name);
	return next;
}

/* Returns the object for its labels. */
static cJSON *declare_mark_type(cJSON *marks, int type, const char *title)
{
	char key[16];
	snprintf(key, sizeof key, "%d", type);
	cJSON *declaration = cJSON_AddObjectToObject(marks, key);
	json_add_text(declaration, "title", title);
	json_add_text(declaration, "chan_type", "stack");
	return cJSON_AddObjectToObject(declaration, "labels");
}

static void add_label(cJSON *labels, int64_t value, const char *bytes, size_t size)
{
	char key[24], *text = size ? escape_bytes(bytes, size) : copy_string("(no description)");
	text[utf8_prefix_size(text, strlen(text), LABEL_SIZE_LIMIT)] = '\0';
	snprintf(key, sizeof key, "%" PRId64, value);
	json_add_text(labels, key, text);
	free(text);
}

static void declare_marks(const struct importer *importer, cJSON *marks)
{
	/* Type 0 is the one that the emulator's own view shows. */
	for (int type = 0; type < importer->plan.mark_type_count; type++) {
		cJSON *events = declare_mark_type(marks, type, "Heph event");
		TABLE_FOR_EACH (entry, &importer->descriptions) {
			const struct description *description = entry->value;
			if (description->mark_types >> type & 1)
				add_label(events, description->mark_value, entry->key,
					  entry->key_size);
		}
	}
	if (!importer->has_calls)
		return;
	cJSON *calls = declare_mark_type(marks, MARK_TYPE_CALL, "Call");
	for (int id = 1; id < CALL_ID_LIMIT; id++)
		if (importer->used_calls[id])
			add_label(calls, id, call_table[id].name, strlen(call_table[id].name));
}

static void write_metadata(struct importer *importer, const struct heph_thread *thread)
{
	cJSON *metadata = cJSON_Parse("{\"version\": 3, \"ovni\": {\"finished\": 1, \"part\": "
				      "\"thread\", \"loom\": \"heph\","
				      " \"lib\": {\"version\": \"" OVNITRACE_VERSION
				      "\", \"commit\": \"ovnitrace\"},"
				      " \"require\": {\"ovni\": \"1.1.0\"}, \"loom_cpus\": "
				      "[{\"index\": 0, \"phyid\": 0}]}}");
	cJSON *ovni = cJSON_GetObjectItem(metadata, "ovni");
	json_add_integer(ovni, "pid", thread->pid);
	json_add_integer(ovni, "tid", thread->tid);
	json_add_integer(ovni, "app_id", thread->pid);
	if (thread == importer->plan.threads)
		declare_marks(importer, cJSON_AddObjectToObject(ovni, "mark"));
	cJSON *ours = cJSON_AddObjectToObject(metadata, "ovnitrace");
	char epoch[24];
	snprintf(epoch, sizeof epoch, "%" PRIu64, importer->file.epoch_ns);
	json_add_integer(ours, "format", FORMAT_VERSION);
	json_add_text(ours, "wall_offset_ns", epoch);

	char *name = stream_file_name(thread, "json");
	char *text = json_to_exact_text(metadata, false);
	if (strlen(text) > TEXT_FILE_LIMIT)
		importer->error = fail(importer->file.name,
				       "its different descriptions pass the limit of %d MiB in all",
				       TEXT_FILE_LIMIT >> 20);
	else
		destination_append(importer->destination, name, text, strlen(text));
	cJSON_Delete(metadata);
	free(text);
	free(name);
}

/* Numbers the descriptions, and finds those that are calls. */
static int list_descriptions(struct importer *importer)
{
	const struct heph_file *file = &importer->file;
	int64_t mark_count = 0;
	for (const struct heph_entry *entry = file->entries;
	     entry < file->entries + file->entry_count; entry++) {
		struct heph_event event;
		heph_read_event(file, entry->offset, &event);
		struct text text = event.description;
		size_t known_count = importer->descriptions.count;
		struct description *description = table_object_bytes(
			&importer->descriptions, text.bytes, text.size, sizeof *description);
		if (importer->descriptions.count > DESCRIPTION_LIMIT)
			return fail(file->name,
				    "packet at byte %zu passes the limit of %d different "
				    "descriptions",
				    entry->offset, DESCRIPTION_LIMIT);
		if (importer->descriptions.count > known_count) {
			int id = call_find(text.bytes, text.size);
			description->call_id =
				id > 0 && text_equals(text, call_table[id].name) ? id : 0;
		}
		if (is_call(importer, entry, description)) {
			importer->has_calls = importer->used_calls[description->call_id] = true;
			continue;
		}
		description->mark_types |= UINT64_C(1) << entry->mark_type;
		if (!description->mark_value)
			description->mark_value = ++mark_count;
	}
	return 0;
}

static int write_trace(struct importer *importer)
{
	progress_begin("reading", importer->file.size);
	int result = heph_scan(&importer->file);
	progress_end();
	if (result < 0)
		return result;
	heph_plan(&importer->plan, &importer->file);
	if (importer->plan.thread_count > STREAM_LIMIT)
		return fail(importer->file.name, "needs more than the limit of %d threads",
			    STREAM_LIMIT);
	if ((result = list_descriptions(importer)) < 0)
		return result;
	for (intptr_t tag = 1; tag < FIELD_LIMIT; tag++)
		if (field_table[tag].key)
			*table_slot_bytes(&importer->field_tags, field_table[tag].key,
					  strlen(field_table[tag].key)) = (void *)tag;
	progress_begin("importing", importer->file.entry_count);
	for (size_t thread = 0, next = 0; thread < importer->plan.thread_count && !importer->error;
	     thread++) {
		next = write_events(importer, thread, next);
		write_metadata(importer, &importer->plan.threads[thread]);
	}
	progress_end();
	return importer->error;
}

int import_heph(const char *name, const uint8_t *bytes, size_t size, const char *directory)
{
	struct importer importer = {.file = {.name = name, .bytes = bytes, .size = size}};
	importer.destination = destination_open(directory, true);
	if (!importer.destination)
		return EXIT_TROUBLE;
	int result = write_trace(&importer);
	if (result == 0)
		result = destination_commit(importer.destination);
	else
		destination_discard(importer.destination);
	heph_plan_free(&importer.plan);
	table_clear(&importer.descriptions, free);
	table_clear(&importer.field_tags, NULL);
	free(importer.file.entries);
	free(importer.out.bytes);
	free(importer.open);
	if (result < 0)
		return EXIT_TROUBLE;
	return importer.file.is_cut ? EXIT_DOES_NOT_HOLD : EXIT_HOLDS;
}
