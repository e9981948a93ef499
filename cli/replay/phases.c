#include "cli/replay/phases.h"

#include "cli/base/memory.h"

/* A program that never ends its regions must not fill our memory. */
enum { REGION_DEPTH_LIMIT = 4096 };

struct regions {
	/* Outermost first. */
	struct open_region {
		struct phase phase;
		/* NULL until it is asked for. */
		const struct nest *nest;
	} * open;
	/* `depth` also counts those beyond the limit, so that their ends match. */
	size_t depth, capacity;
};

static void begin(const struct phases *phases, struct phase *slot, struct phase phase)
{
	*slot = phase;
	if (phases->begin)
		phases->begin(phases->context, slot);
}

static void end(const struct phases *phases, struct phase *phase, struct thread *ender,
		int64_t clock_ns)
{
	if (!phase || !phase->name)
		return;
	phase->ender = ender;
	phase->end_ns = MAX(clock_ns, phase->start_ns);
	if (phases->end)
		phases->end(phases->context, phase);
	phase->name = NULL;
}

static const char *name_in(struct phases *phases, const struct fields *fields)
{
	char *text = field_to_string(fields, FIELD_NAME);
	const char *name = table_intern(&phases->names, text, strlen(text));
	free(text);
	return name;
}

static void begin_region(struct phases *phases, struct phase phase, const char *name)
{
	static bool has_warned;
	struct regions *regions =
		table_object(&phases->regions, phase.stream->index, sizeof *regions);
	size_t at = regions->depth++;
	if (at >= REGION_DEPTH_LIMIT) {
		if (!has_warned)
			warning(phase.stream->directory,
				"left out regions more than %d deep; is an ovnitrace_end() "
				"missing?",
				REGION_DEPTH_LIMIT);
		has_warned = true;
		return;
	}
	struct open_region *region = ARRAY_AT(regions->open, regions->capacity, at);
	region->nest = NULL;
	phase.kind = PHASE_IS_REGION;
	phase.name = name;
	phase.outer_name = at ? region[-1].phase.name : NULL;
	begin(phases, &region->phase, phase);
}

static void end_region(const struct phases *phases, struct regions *regions, struct thread *ender,
		       int64_t clock_ns)
{
	if (regions && regions->depth && --regions->depth < REGION_DEPTH_LIMIT)
		end(phases, &regions->open[regions->depth].phase, ender, clock_ns);
}

static bool is_loading(const struct regions *regions)
{
	return regions && regions->depth == 1 && regions->open[0].phase.is_loading;
}

static void end_loading(struct phases *phases, const struct phase *now)
{
	struct regions *regions = table_get(&phases->regions, now->stream->index);
	if (is_loading(regions))
		end_region(phases, regions, now->thread, now->start_ns);
}

static void free_regions(void *regions)
{
	free(((struct regions *)regions)->open);
	free(regions);
}

void phases_end_regions(struct phases *phases, const struct stream *stream, int64_t clock_ns)
{
	struct regions *regions = table_remove(&phases->regions, stream->index);
	if (!regions)
		return;
	while (regions->depth)
		end_region(phases, regions, NULL, clock_ns);
	free_regions(regions);
}

static void begin_pause(struct phases *phases, struct phase phase)
{
	struct process_key key = stream_process_key(phase.stream);
	struct phase *pause = table_object_bytes(&phases->pauses, &key, sizeof key, sizeof *pause);
	phase.kind = PHASE_IS_PAUSE;
	phase.name = "";
	if (!pause->name)
		begin(phases, pause, phase);
}

static void end_pause(struct phases *phases, const struct stream *stream, struct thread *ender,
		      int64_t clock_ns)
{
	struct process_key key = stream_process_key(stream);
	struct phase *pause = table_remove_bytes(&phases->pauses, &key, sizeof key);
	end(phases, pause, ender, clock_ns);
	free(pause);
}

void phases_take_record(struct phases *phases, const struct stream *stream, struct thread *thread,
			enum record_kind kind, const struct fields *fields, int64_t clock_ns)
{
	int64_t cause = fields_number(fields, FIELD_CAUSE, 0);
	/* The thread of a killed process may end before its siblings, who may yet resume. */
	if (kind == RECORD_IMAGE || (kind == RECORD_END && cause == ENDING_EXIT))
		end_pause(phases, stream, NULL, clock_ns);
	if (kind != RECORD_PHASE && kind != RECORD_LOADING)
		return;
	struct phase phase = {.stream = stream, .thread = thread, .start_ns = clock_ns};
	/* A region that a constructor begins may outlast the loading, and cannot lie in it. */
	if (cause == PHASE_BEGIN || cause == PHASE_END)
		end_loading(phases, &phase);
	if (kind == RECORD_LOADING) {
		phase.is_loading = true;
		if (cause == PHASE_BEGIN)
			begin_region(phases, phase, "loading");
		return;
	}
	if (cause == PHASE_MARK) {
		end(phases, &phases->mark, thread, clock_ns);
		phase.kind = PHASE_IS_MARK;
		phase.name = name_in(phases, fields);
		begin(phases, &phases->mark, phase);
	} else if (cause == PHASE_BEGIN) {
		begin_region(phases, phase, name_in(phases, fields));
	} else if (cause == PHASE_END) {
		end_region(phases, table_get(&phases->regions, stream->index), thread, clock_ns);
	} else if (cause == PHASE_PAUSE) {
		begin_pause(phases, phase);
	} else if (cause == PHASE_RESUME) {
		end_pause(phases, stream, thread, clock_ns);
	}
}

void phases_finish(struct phases *phases, int64_t clock_ns)
{
	TABLE_FOR_EACH (entry, &phases->pauses)
		end(phases, entry->value, NULL, clock_ns);
	end(phases, &phases->mark, NULL, clock_ns);
}

void phases_free(struct phases *phases)
{
	table_clear(&phases->regions, free_regions);
	table_clear(&phases->pauses, free);
	table_clear(&phases->names, NULL);
	table_clear(&phases->nests, free);
}

const struct nest *phases_nest(struct phases *phases, const struct stream *stream)
{
	const struct regions *regions = table_get(&phases->regions, stream->index);
	if (!regions)
		return NULL;
	size_t depth = MIN(regions->depth, REGION_DEPTH_LIMIT);
	size_t at = depth;
	while (at && !regions->open[at - 1].nest)
		at--;
	const struct nest *outer = at ? regions->open[at - 1].nest : NULL;
	for (; at < depth; at++) {
		struct nest key = {outer, regions->open[at].phase.name};
		struct nest *nest =
			table_object_bytes(&phases->nests, &key, sizeof key, sizeof key);
		*nest = key;
		outer = regions->open[at].nest = nest;
	}
	return outer;
}
