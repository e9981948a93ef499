/* Folded stacks, for flame graphs: each line is a path of frames, and the
 * nanoseconds that threads spent in the call at its end. */
#include "cli/base/buffer.h"
#include "cli/base/escape.h"
#include "cli/formats/timeline.h"
#include "cli/replay/sites.h"

#include <inttypes.h>

/* The kernel cuts a thread's name, which is at first its program's. */
enum { THREAD_NAME_LIMIT = 15 };

struct folded {
	struct buffer key, line;
	/* Totals by line; and the same totals by what decides the line, which is
	 * much cheaper to put together. */
	struct table totals, totals_by_key;
};

/* The format has no escapes, and a semicolon parts the frames. */
static void add_frame(struct buffer *line, const char *name)
{
	if (line->size)
		buffer_add_string(line, ";");
	char *start = (char *)buffer_reserve(line, 4 * strlen(name));
	char *end = escape_into(start, name, strlen(name), false);
	for (char *letter = start; letter < end; letter++)
		if (*letter == ';')
			*letter = ':';
	line->size += (size_t)(end - start);
}

static void add_code_frames(struct buffer *line, const struct call *call)
{
	struct site site = site_of(call);
	const struct place *places[STACK_PLACE_LIMIT];
	for (size_t i = site_short_stack(&site, places); i-- > 0;)
		add_frame(line, places[i]->symbol ? places[i]->symbol : places[i]->text);
}

static void build_line(struct buffer *line, const struct timeline *timeline,
		       const struct track *track, const struct span *span)
{
	const struct call *call = span->call;
	const struct image *image = call ? call->image : track->thread->process->image;
	line->size = 0;
	if (timeline->phase)
		add_frame(line, timeline->phase);
	add_frame(line, *image->program ? image->program : "process");
	if (*track->thread->name &&
	    strncmp(track->thread->name, image->program, THREAD_NAME_LIMIT) != 0)
		add_frame(line, track->thread->name);
	for (const struct span *outer = track->spans; outer < span; outer++)
		add_frame(line, outer->label->name);
	if (call)
		add_code_frames(line, call);
	add_frame(line, span->label->name);
}

static void build_key(struct buffer *key, const struct timeline *timeline,
		      const struct track *track, const struct span *span)
{
	const struct call *call = span->call;
	struct site site =
		call ? site_of(call) : (struct site){.image = track->thread->process->image};
	/* A stack may be recorded after its first use. */
	bool has_frames = site.stack && site.stack->frame_count;
	const char *phase = timeline->phase ? timeline->phase : "";
	key->size = 0;
	buffer_add(key, &site, sizeof site);
	buffer_add(key, &has_frames, sizeof has_frames);
	buffer_add(key, phase, strlen(phase) + 1);
	buffer_add(key, track->thread->name, strlen(track->thread->name) + 1);
	for (const struct span *outer = track->spans; outer <= span; outer++)
		buffer_add(key, &outer->label->id, sizeof outer->label->id);
}

/* A span's `inner_ns` is the weight of all inside it. For a call, whose self time lacks its
 * inner calls and flushes already, `states_ns` is the part of that which states have taken. */
static int64_t take_weight_ns(struct track *track, const struct span *span)
{
	struct span *own = &track->spans[span - track->spans],
		    *outer = own > track->spans ? own - 1 : NULL;
	enum span_kind kind = span->label->kind;
	int64_t rest_ns = span->end_ns - span->start_ns - span->inner_ns, weight_ns = 0;
	if (span->call)
		weight_ns = span->call->self_ns - span->states_ns;
	/* A pause inside a call is part of that call's own time. */
	else if (kind == SPAN_PAUSE || kind == SPAN_OFF_CPU)
		weight_ns = outer && outer->label->kind == SPAN_CALL ? 0 : rest_ns;
	else if (kind != SPAN_CALL && kind != SPAN_REGION)
		weight_ns = rest_ns;
	if (outer)
		outer->inner_ns += kind == SPAN_CALL ? span->end_ns - span->start_ns
						     : span->inner_ns + weight_ns;
	own->inner_ns = 0;
	while (kind != SPAN_CALL && kind != SPAN_FLUSH && own-- > track->spans) {
		if (own->label->kind == SPAN_CALL) {
			own->states_ns += weight_ns;
			break;
		}
	}
	return weight_ns;
}

static void on_leave(struct timeline *timeline, struct track *track, const struct span *span)
{
	struct folded *folded = timeline->context;
	int64_t weight = take_weight_ns(track, span);
	if (weight <= 0)
		return;
	build_key(&folded->key, timeline, track, span);
	void **total =
		table_slot_bytes(&folded->totals_by_key, folded->key.bytes, folded->key.size);
	if (!*total) {
		build_line(&folded->line, timeline, track, span);
		*total = table_object_bytes(&folded->totals, folded->line.bytes, folded->line.size,
					    sizeof(uint64_t));
	}
	*(uint64_t *)*total += (uint64_t)weight;
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(((const struct table_entry *)a)->key, ((const struct table_entry *)b)->key);
}

static void on_finish(struct timeline *timeline)
{
	const struct table *totals = &((struct folded *)timeline->context)->totals;
	struct table_entry *lines = copy_bytes(totals->entries, totals->count * sizeof *lines);
	ARRAY_SORT(lines, totals->count, compare_lines);
	for (size_t i = 0; i < totals->count; i++)
		fprintf(timeline->job->file, "%s %" PRIu64 "\n", lines[i].key,
			*(uint64_t *)lines[i].value);
	free(lines);
}

int folded_export(struct export_job *job)
{
	static const struct timeline_hooks hooks = {
		.leave = on_leave, .finish = on_finish, .must_nest = true};
	struct folded folded = {0};
	int result = timeline_run(job, &hooks, &folded);
	table_clear(&folded.totals, free);
	table_clear(&folded.totals_by_key, NULL);
	free(folded.key.bytes);
	free(folded.line.bytes);
	return result;
}
