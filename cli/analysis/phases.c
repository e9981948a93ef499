/* The phases and regions that a program or script named. */
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

/* Names past this many are added up as one. */
enum { NAME_LIMIT = 4096 };

struct phase_totals {
	const char *name;
	bool is_region, has_begun;
	uint64_t count;
	int64_t start_ns, total_ns;
	struct totals totals;
};

struct phase_table {
	struct analysis *analysis;
	/* By a digit for the kind, then the name. */
	struct table by_name;
	/* Those that a filter leaves, in the order of their first beginning. */
	const struct phase_totals **shown;
	size_t count;
};

static void begin(struct analysis *analysis, void *state)
{
	((struct phase_table *)state)->analysis = analysis;
}

static struct phase_totals *totals_named(struct table *by_name, const struct phase *phase)
{
	char *key = format_string("%d%s", phase->kind, phase->name);
	if (by_name->count >= NAME_LIMIT && !table_get_bytes(by_name, key, strlen(key))) {
		free(key);
		key = format_string("%d(others)", phase->kind);
	}
	struct phase_totals *named = table_object_bytes(by_name, key, strlen(key), sizeof *named);
	free(key);
	if (!named->name) {
		named->name = table_last_key(by_name) + 1;
		named->is_region = phase->kind == PHASE_IS_REGION;
	}
	return named;
}

/* A phase's share of a running total is the total at its end, less that at its start.
 * A mark counts the calls of the whole trace that end in it; a region, its thread's. */
static void add_edge(struct phase_table *phases, const struct phase *phase, bool is_end)
{
	if (phase->kind == PHASE_IS_PAUSE || phase->is_loading)
		return;
	const struct analysis *analysis = phases->analysis;
	struct phase_totals *named = totals_named(&phases->by_name, phase);
	const struct totals *now =
		named->is_region ? analysis_thread(analysis, phase->thread) : &analysis->totals;
	/* Times are counted within the runs, so that a phase does not last overnight. */
	int64_t time_ns = (is_end ? phase->end_ns : phase->start_ns) - analysis->pass->origin_ns;
	int64_t sign = is_end ? 1 : -1;
	if (!named->has_begun)
		named->start_ns = time_ns;
	named->has_begun = true;
	const struct selection *selection = analysis->pass->selection;
	const struct thread *thread = named->is_region ? phase->thread : NULL;
	if (selection)
		time_ns = selection_time_ns(selection, thread,
					    is_end ? phase->end_ns : phase->start_ns);
	if (is_end)
		named->count += !selection || selection_overlaps(selection, thread,
								 (struct time_span){phase->start_ns,
										    phase->end_ns});
	named->total_ns += sign * time_ns;
	named->totals.calls += sign * now->calls;
	named->totals.read_bytes += sign * now->read_bytes;
	named->totals.written_bytes += sign * now->written_bytes;
	for (size_t i = 0; i < ACTIVITY_COUNT; i++)
		named->totals.ns[i] += sign * now->ns[i];
}

static void on_phase_begin(void *context, const struct phase *phase)
{
	add_edge(context, phase, false);
}

static void on_phase_end(void *context, const struct phase *phase)
{
	add_edge(context, phase, true);
}

static void finish(struct analysis *analysis, void *state)
{
	(void)analysis;
	struct phase_table *phases = state;
	TABLE_FOR_EACH (entry, &phases->by_name)
		if (((struct phase_totals *)entry->value)->count)
			ARRAY_APPEND(phases->shown, phases->count, entry->value);
}

static void print(struct sheet *sheet, void *state)
{
	const struct phase_table *phases = state;
	if (!phases->count)
		return;
	sheet_heading(sheet, "Phases");
	sheet_line(sheet, "  %8s %8s %11s %10s %10s %8s %8s  %s", "START", "TIME", "CALLS", "READ",
		   "WRITTEN", "LOCKED", "I/O", "NAME");
	for (size_t i = 0; i < sheet_rows(sheet, phases->count); i++) {
		const struct phase_totals *phase = phases->shown[i];
		struct wording times = COUNTED(phase->count, "time");
		sheet_line(sheet, "  %8s %8s %11s %10s %10s %8s %8s  %s%s%s",
			   human_duration(phase->start_ns).text,
			   duration_cell(phase->total_ns).text,
			   human_count(phase->totals.calls).text,
			   human_bytes(phase->totals.read_bytes).text,
			   human_bytes(phase->totals.written_bytes).text,
			   duration_cell(phase->totals.ns[ACTIVITY_LOCK]).text,
			   duration_cell(phase->totals.ns[ACTIVITY_IO]).text, phase->name,
			   phase->count > 1 ? ", " : "", phase->count > 1 ? times.text : "");
	}
	sheet_rest(sheet, phases->count);
}

static void print_json(struct sheet *sheet, void *state)
{
	const struct phase_table *phases = state;
	sheet_list_begin(sheet, "phases");
	for (size_t i = 0; i < phases->count; i++) {
		const struct phase_totals *phase = phases->shown[i];
		cJSON *item = cJSON_CreateObject();
		json_add_text(item, "name", phase->name);
		json_add_text(item, "kind", phase->is_region ? "region" : "mark");
		json_add_unsigned(item, "count", phase->count);
		json_add_integer(item, "start_ns", phase->start_ns);
		json_add_integer(item, "total_ns", phase->total_ns);
		json_add_totals(item, &phase->totals);
		sheet_item(sheet, item);
	}
}

static void release(struct analysis *analysis, void *state)
{
	(void)analysis;
	struct phase_table *phases = state;
	table_clear(&phases->by_name, free);
	free(phases->shown);
}

const struct section phases_section = {
	.state_size = sizeof(struct phase_table),
	.begin = begin,
	.hooks = {.phase_begin = on_phase_begin, .phase_end = on_phase_end},
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.release = release,
};
