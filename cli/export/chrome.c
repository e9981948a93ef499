/* Chrome's trace event JSON, printed one event a line so that none is kept. */
#include "cli/export/timeline.h"
#include "cli/json.h"
#include "cli/memory.h"
#include "cli/output.h"

struct chrome {
	FILE *file;
	uint64_t event_count, last_id;
};

/* The keys and fixed texts outlive the event, so cJSON need not copy them. */
static void add_word(cJSON *object, const char *key, const char *word)
{
	cJSON_AddItemToObjectCS(object, key, cJSON_CreateStringReference(word));
}

static void add_integer(cJSON *object, const char *key, int64_t value)
{
	cJSON_AddItemToObjectCS(object, key, json_integer(value));
}

/* As exact decimals: cJSON would print a double slowly, and round it. */
static void add_microseconds(cJSON *object, const char *key, int64_t time_ns)
{
	char text[DECIMAL_SIZE_LIMIT + sizeof ".000"];
	char *point = decimal_put(text, (uint64_t)time_ns / 1000);
	*decimal_put(point, 1000 + (uint64_t)time_ns % 1000) = '\0';
	*point = '.';
	cJSON_AddItemToObjectCS(object, key, cJSON_CreateRaw(text));
}

static cJSON *new_event(const char *type, const char *name, const char *category,
			const struct track *track, int64_t time_ns)
{
	cJSON *event = cJSON_CreateObject();
	add_word(event, "ph", type);
	add_word(event, "name", name);
	add_word(event, "cat", category);
	add_integer(event, "pid", track ? track->pid : 0);
	add_integer(event, "tid", track ? track->tid : 0);
	add_microseconds(event, "ts", time_ns);
	return event;
}

static void add_values(cJSON *event, const struct values *values)
{
	if (!values->count)
		return;
	cJSON *arguments = cJSON_AddObjectToObject(event, "args");
	for (const struct value *value = values->items; value < values->items + values->count;
	     value++) {
		const char *key = value_key_name(value->key);
		if (value->type == VALUE_TEXT)
			add_word(arguments, key, value->text);
		else if (value->type == VALUE_ADDRESS)
			cJSON_AddItemToObjectCS(arguments, key,
						json_address((uint64_t)value->number));
		else
			add_integer(arguments, key, value->number);
	}
}

static void print_event(struct timeline *timeline, cJSON *event)
{
	struct chrome *chrome = timeline->context;
	if (chrome->event_count++)
		fputc(',', chrome->file);
	json_print_line(chrome->file, event);
}

static void on_leave(struct timeline *timeline, struct track *track, const struct span *span)
{
	cJSON *event =
		new_event("X", span->label->name, span->label->category, track, span->start_ns);
	add_microseconds(event, "dur", span->end_ns - span->start_ns);
	add_values(event, &timeline->values);
	print_event(timeline, event);
}

static void on_note(struct timeline *timeline, struct track *track, const struct note *note)
{
	const struct value *values = timeline->values.items;
	cJSON *event;
	if (note->kind == NOTE_MARK) {
		event = new_event("C", values[0].text, "mark", track, note->time_ns);
		/* Counters belong to a process; the id keeps its threads apart. */
		add_integer(event, "id", track->tid);
		add_integer(cJSON_AddObjectToObject(event, "args"), "value", values[1].number);
	} else {
		event = new_event("i", note_names[note->kind], "note", track, note->time_ns);
		add_word(event, "s", "t");
		add_values(event, &timeline->values);
	}
	print_event(timeline, event);
}

static void on_phase(struct timeline *timeline, const char *name, int64_t start_ns, int64_t end_ns)
{
	struct chrome *chrome = timeline->context;
	chrome->last_id++;
	for (int is_end = 0; is_end <= 1; is_end++) {
		cJSON *event = new_event(is_end ? "e" : "b", name, "phase", NULL,
					 is_end ? end_ns : start_ns);
		cJSON_AddItemToObjectCS(cJSON_AddObjectToObject(event, "id2"), "global",
					json_address(chrome->last_id));
		print_event(timeline, event);
	}
}

/* A flow needs a slice at each end, and a new thread has none yet. */
static void print_arrow_end(struct timeline *timeline, const struct arrow *arrow,
			    const struct track *track, int64_t time_ns, const char *direction)
{
	const struct chrome *chrome = timeline->context;
	cJSON *event = new_event("X", arrow_kind_names[arrow->kind], "arrow", track, time_ns);
	add_microseconds(event, "dur", 0);
	cJSON_AddItemToObjectCS(event, "bind_id", json_address(chrome->last_id));
	cJSON_AddTrueToObject(event, direction);
	print_event(timeline, event);
}

static void on_arrow(struct timeline *timeline, const struct arrow *arrow, struct track *from,
		     struct track *to)
{
	struct chrome *chrome = timeline->context;
	chrome->last_id++;
	print_arrow_end(timeline, arrow, from, arrow->from_ns, "flow_out");
	print_arrow_end(timeline, arrow, to, arrow->to_ns, "flow_in");
}

/* Frees `name`. */
static void print_name(struct timeline *timeline, const struct track *track, const char *kind,
		       char *name)
{
	cJSON *event = new_event("M", kind, "__metadata", track, 0);
	add_word(cJSON_AddObjectToObject(event, "args"), "name", name);
	print_event(timeline, event);
	free(name);
}

static void on_finish(struct timeline *timeline)
{
	struct table named = {0};
	for (size_t i = 0; i < timeline->track_count; i++) {
		struct track *track = timeline->tracks[i];
		void **process = table_slot(&named, (uint64_t)track->pid);
		if (!*process)
			print_name(timeline, track, "process_name", track_process_name(track));
		*process = track;
		print_name(timeline, track, "thread_name", track_name(track));
	}
	table_clear(&named, NULL);
}

int chrome_export(struct export_job *job)
{
	static const struct timeline_hooks hooks = {
		.leave = on_leave,
		.note = on_note,
		.phase = on_phase,
		.arrow = on_arrow,
		.finish = on_finish,
		.must_nest = true,
		.wants_derived_values = true,
	};
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", job->file);
	int result = timeline_run(job, &hooks, &(struct chrome){.file = job->file});
	if (result == 0)
		fputs("]}\n", job->file);
	return result;
}
