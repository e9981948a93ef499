/* Chrome's trace event JSON, printed one event a line so that none is kept. A
 * tree for each would cost ten times the rest of the export, so the lines are
 * templates, and cJSON writes their strings. */
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/formats/timeline.h"

/* Pieces of JSON that recur, by some dense id. */
struct pieces {
	struct text *items;
	size_t count;
};

/* speedscope pairs the starts and ends of slices by their times, which it adds up as
 * doubles, and loses a slice where two are equal. So those of one track and nanosecond
 * are ranked in hundredths of it, which other readers drop. An end that ranks below its
 * start costs the duration a nanosecond there, so only a long run of touching slices,
 * whose ranks keep rising, starts again from 0. */
enum { RANK_COUNT = 100, RANK_LIMIT = 40, RANK_RESTART = 20 };

struct ranks {
	/* Of the latest start or end. */
	int64_t time_ns;
	int next;
	/* The latest start whose rank is not 0. */
	int64_t late_start_ns;
	/* Of the open spans. */
	int *starts;
	size_t start_count;
};

struct chrome {
	struct output *out;
	uint64_t event_count, last_id;
	/* By label id, track index, key and text id. */
	struct pieces labels, tracks, keys, texts;
	/* By track index. */
	struct ranks *ranks;
	size_t ranks_count;
};

/* Free it. */
static char *quoted(const char *text)
{
	cJSON *string = cJSON_CreateStringReference(text);
	char *json = cJSON_PrintUnformatted(string);
	cJSON_Delete(string);
	return json;
}

static void print_made(struct output *out, char *json)
{
	output_string(out, json);
	free(json);
}

static struct text *piece_at(struct pieces *pieces, size_t id)
{
	return ARRAY_AT(pieces->items, pieces->count, id);
}

static struct text piece_of(const char *json)
{
	return (struct text){json, strlen(json)};
}

static void pieces_free(struct pieces *pieces)
{
	for (size_t i = 0; i < pieces->count; i++)
		free((char *)pieces->items[i].bytes);
	free(pieces->items);
}

static void print_address(struct output *out, uint64_t address)
{
	output_string(out, "\"0x");
	output_hex(out, address);
	output_char(out, '"');
}

/* How an event starts. Free it. */
static char *head_of(const char *type, const char *name, const char *category)
{
	char *json = quoted(name);
	char *head =
		format_string("{\"ph\":\"%s\",\"name\":%s,\"cat\":\"%s\"", type, json, category);
	free(json);
	return head;
}

/* As microseconds. */
static void print_time(struct output *out, int64_t time_ns, int rank)
{
	output_fixed(out, time_ns - (rank < 0), 3);
	if (rank)
		output_format(out, "%02d", (rank + RANK_COUNT) % RANK_COUNT);
}

/* Leaves the event's object open. */
static void begin_with(struct chrome *chrome, struct text head, const struct track *track,
		       int64_t time_ns, int rank)
{
	if (chrome->event_count++)
		output_char(chrome->out, ',');
	output_bytes(chrome->out, head.bytes, head.size);
	struct text *ids = piece_at(&chrome->tracks, track ? track->index + 1 : 0);
	if (!ids->bytes)
		*ids = piece_of(format_string(",\"pid\":%d,\"tid\":%d,\"ts\":",
					      track ? track->pid : 0, track ? track->tid : 0));
	output_bytes(chrome->out, ids->bytes, ids->size);
	print_time(chrome->out, time_ns, rank);
}

static void begin_event(struct chrome *chrome, const char *type, const char *name,
			const char *category, const struct track *track, int64_t time_ns)
{
	char *head = head_of(type, name, category);
	begin_with(chrome, piece_of(head), track, time_ns, 0);
	free(head);
}

static void print_value(struct chrome *chrome, const struct value *value)
{
	struct output *out = chrome->out;
	struct text *key = piece_at(&chrome->keys, (size_t)value->key);
	if (!key->bytes)
		*key = piece_of(format_string("\"%s\":", value_key_name(value->key)));
	output_bytes(out, key->bytes, key->size);
	if (value->type == VALUE_INTEGER) {
		output_signed(out, value->number);
	} else if (value->type == VALUE_ADDRESS) {
		print_address(out, (uint64_t)value->number);
	} else if (!value->text_id) {
		print_made(out, quoted(value->text));
	} else {
		struct text *text = piece_at(&chrome->texts, value->text_id);
		if (!text->bytes)
			*text = piece_of(quoted(value->text));
		output_bytes(out, text->bytes, text->size);
	}
}

static void end_event_with(struct chrome *chrome, const struct values *values)
{
	if (values->count)
		output_string(chrome->out, ",\"args\":{");
	for (size_t i = 0; i < values->count; i++) {
		print_value(chrome, &values->items[i]);
		output_char(chrome->out, i + 1 < values->count ? ',' : '}');
	}
	output_string(chrome->out, "}\n");
}

static int next_rank(struct ranks *ranks, int64_t time_ns, int least)
{
	if (time_ns != ranks->time_ns || ranks->next < least)
		ranks->next = least;
	ranks->time_ns = time_ns;
	return ranks->next < RANK_LIMIT ? ranks->next++ : RANK_LIMIT - 1;
}

static void on_enter(struct timeline *timeline, struct track *track, const struct span *span)
{
	struct chrome *chrome = timeline->context;
	struct ranks *ranks = ARRAY_AT(chrome->ranks, chrome->ranks_count, track->index);
	int rank = next_rank(ranks, span->start_ns, 0);
	*ARRAY_AT(ranks->starts, ranks->start_count, (size_t)(span - track->spans)) = rank;
	if (rank)
		ranks->late_start_ns = span->start_ns;
}

static void on_leave(struct timeline *timeline, struct track *track, const struct span *span)
{
	struct chrome *chrome = timeline->context;
	struct text *head = piece_at(&chrome->labels, span->label->id);
	if (!head->bytes)
		*head = piece_of(head_of("X", span->label->name, span->label->category));
	struct ranks *ranks = &chrome->ranks[track->index];
	int start_rank = ranks->starts[span - track->spans];
	int least = start_rank < RANK_RESTART ? start_rank : 0;
	begin_with(chrome, *head, track, span->start_ns, start_rank);
	output_string(chrome->out, ",\"dur\":");
	print_time(chrome->out, span->end_ns - span->start_ns,
		   next_rank(ranks, span->end_ns, least) - start_rank);
	end_event_with(chrome, &timeline->values);
}

static void on_note(struct timeline *timeline, struct track *track, const struct note *note)
{
	struct chrome *chrome = timeline->context;
	const struct value *values = timeline->values.items;
	if (note->kind != NOTE_MARK) {
		begin_event(chrome, "i", note_names[note->kind], "note", track, note->time_ns);
		output_string(chrome->out, ",\"s\":\"t\"");
		end_event_with(chrome, &timeline->values);
		return;
	}
	begin_event(chrome, "C", values[0].text, "mark", track, note->time_ns);
	/* Counters belong to a process; the id keeps its threads apart. */
	output_format(chrome->out, ",\"id\":%d,\"args\":{", track->tid);
	print_value(chrome, &values[1]);
	output_string(chrome->out, "}}\n");
}

static void on_phase(struct timeline *timeline, const char *name, int64_t start_ns, int64_t end_ns)
{
	struct chrome *chrome = timeline->context;
	chrome->last_id++;
	for (int is_end = 0; is_end <= 1; is_end++) {
		begin_event(chrome, is_end ? "e" : "b", name, "phase", NULL,
			    is_end ? end_ns : start_ns);
		output_string(chrome->out, ",\"id2\":{\"global\":");
		print_address(chrome->out, chrome->last_id);
		output_string(chrome->out, "}}\n");
	}
}

/* A flow needs a slice at each end, and a new thread has none yet. Where a call may
 * start with it, the slice lasts half a rank, and so lies inside that call. */
static void print_arrow_end(struct chrome *chrome, const struct link *arrow,
			    const struct track *track, int64_t time_ns, bool is_at_start,
			    const char *direction)
{
	const struct ranks *ranks = ARRAY_AT(chrome->ranks, chrome->ranks_count, track->index);
	bool lasts = is_at_start && (!time_ns || time_ns != ranks->late_start_ns);
	begin_event(chrome, "X", link_kind_names[arrow->kind], "arrow", track, time_ns);
	output_string(chrome->out,
		      lasts ? ",\"dur\":0.000005,\"bind_id\":" : ",\"dur\":0.000,\"bind_id\":");
	print_address(chrome->out, chrome->last_id);
	output_format(chrome->out, ",\"%s\":true}\n", direction);
}

static void on_arrow(struct timeline *timeline, const struct link *arrow, struct track *from,
		     struct track *to)
{
	struct chrome *chrome = timeline->context;
	chrome->last_id++;
	print_arrow_end(chrome, arrow, from, arrow->from_ns,
			arrow->kind != LINK_JOIN && arrow->kind != LINK_EXIT, "flow_out");
	print_arrow_end(chrome, arrow, to, arrow->to_ns, arrow->kind == LINK_CREATE, "flow_in");
}

/* Frees `name`. */
static void print_name(struct chrome *chrome, const struct track *track, const char *kind,
		       char *name)
{
	begin_event(chrome, "M", kind, "__metadata", track, 0);
	output_string(chrome->out, ",\"args\":{\"name\":");
	print_made(chrome->out, quoted(name));
	output_string(chrome->out, "}}\n");
	free(name);
}

static void on_finish(struct timeline *timeline)
{
	struct chrome *chrome = timeline->context;
	struct table named = {0};
	for (size_t i = 0; i < timeline->track_count; i++) {
		struct track *track = timeline->tracks[i];
		if (table_add(&named, (uint64_t)track->pid))
			print_name(chrome, track, "process_name", track_process_name(track));
		print_name(chrome, track, "thread_name", track_name(track));
	}
	table_clear(&named, NULL);
	output_string(chrome->out, "]}\n");
}

int chrome_export(struct export_job *job)
{
	static const struct timeline_hooks hooks = {
		.enter = on_enter,
		.leave = on_leave,
		.note = on_note,
		.phase = on_phase,
		.arrow = on_arrow,
		.finish = on_finish,
		.must_nest = true,
		.call_values = VALUES_DERIVED,
	};
	struct chrome chrome = {.out = output_open(job->file)};
	output_string(chrome.out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n");
	int result = timeline_run(job, &hooks, &chrome);
	output_close(chrome.out);
	for (size_t i = 0; i < chrome.ranks_count; i++)
		free(chrome.ranks[i].starts);
	free(chrome.ranks);
	pieces_free(&chrome.labels);
	pieces_free(&chrome.tracks);
	pieces_free(&chrome.keys);
	pieces_free(&chrome.texts);
	return result;
}
