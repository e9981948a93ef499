/* The phases and regions that a program or script named. */
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

/* Names past this many are added up as one. */
enum { NAME_LIMIT = 4096 };

struct phase_totals {
	const char *name;
	bool is_region;
	uint64_t count;
	int64_t start_ns, total_ns;
	struct totals totals;
};

/* A phase counts the calls of the whole trace that end in it; a region, its thread's. */
struct open_phase {
	struct phase_totals *phase;
	int64_t start_ns;
	struct totals before;
};

struct nest {
	struct open_phase *regions;
	size_t count;
};

struct phases {
	struct analysis *analysis;
	/* By a letter for the kind, then the name; and struct nest by thread index. */
	struct table by_name, nests;
	struct open_phase mark;
};

static void begin(struct analysis *analysis, void *state)
{
	((struct phases *)state)->analysis = analysis;
}

/* Times are counted within the runs, so that a phase does not last overnight. */
static int64_t run_time(const struct phases *phases, int64_t clock_ns)
{
	return clock_ns - phases->analysis->pass->origin_ns;
}

static struct open_phase open_phase(struct phases *phases, const struct phase *change,
				    const struct totals *now)
{
	bool is_region = change->change == PHASE_BEGIN;
	char *key = format_string("%d%s", is_region, change->name);
	if (phases->by_name.count >= NAME_LIMIT &&
	    !table_get_bytes(&phases->by_name, key, strlen(key))) {
		free(key);
		key = format_string("%d(others)", is_region);
	}
	struct phase_totals *phase =
		table_object_bytes(&phases->by_name, key, strlen(key), sizeof *phase);
	free(key);
	int64_t start_ns = run_time(phases, change->clock_ns);
	if (phase->count++ == 0) {
		phase->name = phases->by_name.entries[phases->by_name.count - 1].key + 1;
		phase->is_region = is_region;
		phase->start_ns = start_ns;
	}
	return (struct open_phase){phase, start_ns, *now};
}

static void close_phase(const struct open_phase *open, int64_t end_ns, const struct totals *now)
{
	if (!open->phase)
		return;
	struct totals *totals = &open->phase->totals;
	open->phase->total_ns += end_ns - open->start_ns;
	totals->calls += now->calls - open->before.calls;
	totals->read_bytes += now->read_bytes - open->before.read_bytes;
	totals->written_bytes += now->written_bytes - open->before.written_bytes;
	for (size_t i = 0; i < ACTIVITY_COUNT; i++)
		totals->ns[i] += now->ns[i] - open->before.ns[i];
}

static void on_phase(void *context, const struct phase *change)
{
	struct phases *phases = context;
	int64_t now_ns = run_time(phases, change->clock_ns);
	if (change->change == PHASE_MARK) {
		close_phase(&phases->mark, now_ns, &phases->analysis->totals);
		phases->mark = open_phase(phases, change, &phases->analysis->totals);
		return;
	}
	const struct totals *totals = analysis_thread(phases->analysis, change->thread);
	struct nest *nest = table_object(&phases->nests, change->thread->index, sizeof *nest);
	/* A program that never ends its regions must not fill our memory. */
	if (change->change == PHASE_BEGIN && nest->count < NAME_LIMIT)
		ARRAY_APPEND(nest->regions, nest->count, open_phase(phases, change, totals));
	else if (change->change == PHASE_END && nest->count)
		close_phase(&nest->regions[--nest->count], now_ns, totals);
}

static void free_nest(void *object)
{
	struct nest *nest = object;
	free(nest->regions);
	free(nest);
}

static void on_thread_end(void *context, struct thread *thread)
{
	struct phases *phases = context;
	struct nest *nest = table_remove(&phases->nests, thread->index);
	if (!nest)
		return;
	while (nest->count)
		close_phase(&nest->regions[--nest->count], run_time(phases, thread->end_ns),
			    analysis_thread(phases->analysis, thread));
	free_nest(nest);
}

static void finish(struct analysis *analysis, void *state)
{
	struct phases *phases = state;
	close_phase(&phases->mark, analysis->duration_ns, &analysis->totals);
}

static void print(struct sheet *sheet, void *state)
{
	const struct table *by_name = &((struct phases *)state)->by_name;
	if (!by_name->count)
		return;
	sheet_heading(sheet, "Phases");
	sheet_line(sheet, "  %8s %8s %11s %10s %10s %8s %8s  %s", "START", "TIME", "CALLS", "READ",
		   "WRITTEN", "LOCKED", "I/O", "NAME");
	for (size_t i = 0; i < sheet_rows(sheet, by_name->count); i++) {
		const struct phase_totals *phase = by_name->entries[i].value;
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
	sheet_rest(sheet, by_name->count);
}

static void print_json(struct sheet *sheet, void *state)
{
	const struct phases *phases = state;
	sheet_list_begin(sheet, "phases");
	TABLE_FOR_EACH (entry, &phases->by_name) {
		const struct phase_totals *phase = entry->value;
		cJSON *item = cJSON_CreateObject();
		json_add_text(item, "name", phase->name);
		json_add_text(item, "kind", phase->is_region ? "region" : "mark");
		json_add_unsigned(item, "count", phase->count);
		json_add_integer(item, "start_ns", phase->start_ns);
		json_add_integer(item, "total_ns", phase->total_ns);
		json_add_totals(item, &phase->totals);
		sheet_item(sheet, item);
	}
	sheet_list_end(sheet);
}

static void release(struct analysis *analysis, void *state)
{
	(void)analysis;
	struct phases *phases = state;
	table_clear(&phases->by_name, free);
	table_clear(&phases->nests, free_nest);
}

const struct section phases_section = {
	.state_size = sizeof(struct phases),
	.begin = begin,
	.hooks = {.phase = on_phase, .thread_end = on_thread_end},
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.release = release,
};
