/* Under `run --heap`: who held memory at the peak, and what was never freed. */
#include "cli/analysis/heap_findings.h"
#include "cli/analysis/heap_sites.h"
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"
#include "cli/replay/functions.h"

enum { JSON_FRAME_LIMIT = 32 };

struct heaps {
	/* The one with the highest peak; NULL if there is none. */
	const struct heap *largest;
	int64_t leaked_bytes;
	size_t count;
	bool is_sampled;
	/* See heap_rounds.h. */
	struct table rounds;
};

#define FOR_EACH_SHOWN_HEAP(heap, analysis) \
	FOR_EACH_HEAP (heap, (analysis)->replay) \
		if (analysis_shows_process(analysis, (heap)->image->process))

static void add_call(struct analysis *analysis, void *state, const struct call *call,
		     enum activity activity)
{
	(void)activity;
	heap_rounds_add_call(&((struct heaps *)state)->rounds, analysis, call);
}

static void on_thread_begin(void *context, struct thread *thread)
{
	heap_rounds_count_child(&((struct heaps *)context)->rounds, thread, 1);
}

static void on_thread_end(void *context, struct thread *thread)
{
	heap_rounds_count_child(&((struct heaps *)context)->rounds, thread, -1);
}

static void finish(struct analysis *analysis, void *state)
{
	struct heaps *heaps = state;
	FOR_EACH_SHOWN_HEAP (heap, analysis) {
		if (!heaps->largest || heap->peak_bytes > heaps->largest->peak_bytes)
			heaps->largest = heap;
		heaps->leaked_bytes += heap_leaked_bytes(heap);
		heaps->is_sampled |= !heap->is_exact;
		heaps->count++;
		heap_judge(analysis, heap, table_get(&heaps->rounds, heap->image->process->index));
	}
}

static int by_moment(const struct heap_site *a, const struct heap_site *b, enum heap_moment moment)
{
	return COMPARE(b->bytes[moment], a->bytes[moment])   ?:
	       COMPARE(b->bytes[!moment], a->bytes[!moment]) ?:
							       COMPARE(a->heap->image->index, b->heap->image->index);
}

static int by_peak(const void *left, const void *right)
{
	return by_moment(left, right, HEAP_AT_PEAK);
}

static int by_leak(const void *left, const void *right)
{
	return by_moment(left, right, HEAP_AT_END);
}

static struct heap_sites find_sites(const struct analysis *analysis)
{
	struct heap_sites sites = {0};
	FOR_EACH_SHOWN_HEAP (heap, analysis)
		heap_sites_add(&sites, heap, 0);
	ARRAY_SORT(sites.items, sites.count, by_peak);
	return sites;
}

static struct human bytes_cell(int64_t bytes)
{
	return bytes ? human_bytes((uint64_t)bytes) : (struct human){"-"};
}

/* The sites are sorted by that moment. */
static void print_sites(struct sheet *sheet, const struct heaps *heaps,
			const struct heap_sites *sites, enum heap_moment moment)
{
	size_t count = 0;
	while (count < sites->count && sites->items[count].bytes[moment])
		count++;
	if (count)
		sheet_line(sheet, "  %10s %11s  %s", "AT PEAK", "NEVER FREED",
			   moment == HEAP_AT_PEAK ? "MOST AT THE PEAK" : "MOST NEVER FREED");
	for (size_t i = 0; i < sheet_rows(sheet, count); i++) {
		const struct heap_site *site = &sites->items[i];
		struct wording owner = {""};
		if (heaps->count > 1)
			snprintf(owner.text, sizeof owner.text,
				 "%.64s %d: ", site->heap->image->program,
				 site->heap->image->process->pid);
		char *label = heap_site_label(site);
		sheet_line(sheet, "  %10s %11s  %s%s", bytes_cell(site->bytes[HEAP_AT_PEAK]).text,
			   bytes_cell(site->bytes[HEAP_AT_END]).text, owner.text, label);
		free(label);
	}
	sheet_rest(sheet, count);
}

/* NULL if the figures have no flaw that we know of. */
static const char *doubt_of(const struct heap *heap)
{
	if (heap->has_own_allocator)
		return "has a malloc of its own, so only what that maps is seen";
	if (heap->is_incomplete)
		return "had allocations that the tracer could not follow";
	if (heap_has_gaps(heap))
		return "lost some of its records, so its sites are incomplete";
	const struct process *process = heap->image->process;
	if (process->ending == ENDING_RUNNING && heap->image == process->image)
		return "still ran when its trace ended, and may have freed more";
	return NULL;
}

static void print_doubts(struct sheet *sheet)
{
	size_t count = 0;
	FOR_EACH_SHOWN_HEAP (heap, sheet->analysis)
		if (doubt_of(heap) && count++ < sheet->row_limit)
			sheet_line(sheet, "  %s (pid %d) %s.", heap->image->program,
				   heap->image->process->pid, doubt_of(heap));
	sheet_rest(sheet, count);
}

static void print(struct sheet *sheet, void *state)
{
	const struct heaps *heaps = state;
	const struct heap *largest = heaps->largest;
	if (!largest)
		return;
	sheet_heading(
		sheet, "Heap%s: %s at the peak%s%s, after %s; %s never freed",
		heaps->is_sampled ? " (sampled)" : "",
		human_bytes((uint64_t)largest->peak_bytes).text, heaps->count > 1 ? " of " : "",
		heaps->count > 1 ? largest->image->program : "",
		human_duration(MAX(largest->peak_ns - sheet->analysis->replay->start_ns, 0)).text,
		human_bytes((uint64_t)heaps->leaked_bytes).text);
	if (largest->block_peak_bytes != largest->peak_bytes)
		sheet_line(sheet, "  Without anonymous mappings, the peak is %s.",
			   human_bytes((uint64_t)largest->block_peak_bytes).text);
	print_doubts(sheet);
	struct heap_sites sites = find_sites(sheet->analysis);
	print_sites(sheet, heaps, &sites, HEAP_AT_PEAK);
	/* Unless the first table had them all. */
	bool hides_leak = false;
	for (size_t i = sheet_rows(sheet, sites.count); i < sites.count; i++)
		hides_leak |=
			share_of(sites.items[i].bytes[HEAP_AT_END], heaps->leaked_bytes) >= 0.05;
	for (size_t i = 0; i < sites.count; i++)
		hides_leak |= !sites.items[i].bytes[HEAP_AT_PEAK];
	ARRAY_SORT(sites.items, sites.count, by_leak);
	if (hides_leak)
		print_sites(sheet, heaps, &sites, HEAP_AT_END);
	free(sites.items);
}

static void add_owner(cJSON *object, const struct heap *heap)
{
	json_add_integer(object, "pid", heap->image->process->pid);
	json_add_text(object, "program", heap->image->program);
}

static void add_site_json(cJSON *item, const struct heap_site *site)
{
	json_add_text(item, "function", site->caller ? function_of(site->caller)->name : NULL);
	json_add_place(item, "place", site->place);
	json_add_integer(item, "peak_bytes", site->bytes[HEAP_AT_PEAK]);
	json_add_integer(item, "leaked_bytes", site->bytes[HEAP_AT_END]);
	add_owner(item, site->heap);
	cJSON *stack = cJSON_AddArrayToObject(item, "stack");
	const struct place *places[STACK_PLACE_LIMIT];
	for (size_t i = 0, count = heap_stack(site->site, places);
	     i < count && i < JSON_FRAME_LIMIT; i++)
		cJSON_AddItemToArray(stack, json_text(places[i]->text));
}

static void add_figures(cJSON *object, const struct heap *heap, int64_t leaked_bytes,
			int64_t start_ns)
{
	json_add_integer(object, "peak_bytes", heap->peak_bytes);
	json_add_integer(object, "malloc_peak_bytes", heap->block_peak_bytes);
	json_add_integer(object, "peak_ns", MAX(heap->peak_ns - start_ns, 0));
	json_add_integer(object, "leaked_bytes", leaked_bytes);
}

static void print_json(struct sheet *sheet, void *state)
{
	enum { SITE_LIMIT = 1000 };
	const struct heaps *heaps = state;
	int64_t start_ns = sheet->analysis->replay->start_ns;
	if (!heaps->largest) {
		sheet_member(sheet, "heap", cJSON_CreateNull());
		return;
	}
	cJSON *object = cJSON_CreateObject();
	cJSON_AddBoolToObject(object, "exact", !heaps->is_sampled);
	add_figures(object, heaps->largest, heaps->leaked_bytes, start_ns);
	cJSON *list = cJSON_AddArrayToObject(object, "processes");
	FOR_EACH_SHOWN_HEAP (heap, sheet->analysis) {
		cJSON *item = json_append_object(list);
		add_owner(item, heap);
		add_figures(item, heap, heap_leaked_bytes(heap), start_ns);
		json_add_text(item, "doubt", doubt_of(heap));
	}
	struct heap_sites sites = find_sites(sheet->analysis);
	/* Those with the most at the peak, and then of the others the greatest leaks. */
	if (sites.count > SITE_LIMIT)
		qsort(sites.items + SITE_LIMIT, sites.count - SITE_LIMIT, sizeof *sites.items,
		      by_leak);
	list = cJSON_AddArrayToObject(object, "sites");
	for (size_t i = 0; i < sites.count && i < (size_t)2 * SITE_LIMIT; i++)
		add_site_json(json_append_object(list), &sites.items[i]);
	free(sites.items);
	sheet_member(sheet, "heap", object);
}

static void release(struct analysis *analysis, void *state)
{
	(void)analysis;
	table_clear(&((struct heaps *)state)->rounds, free);
}

const struct section heap_section = {
	.state_size = sizeof(struct heaps),
	.needs_whole_processes = true,
	.topics = CALL_UNDER_HEAP,
	.add_call = add_call,
	.hooks = {.thread_begin = on_thread_begin, .thread_end = on_thread_end},
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.release = release,
};
