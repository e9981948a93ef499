#include "cli/analysis/heap_findings.h"

#include "cli/analysis/endings.h"
#include "cli/analysis/heap_sites.h"
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

#include <signal.h>

enum {
	SLICE_COUNT = 8,
	/* Of the steps between slices: one may be the start, or the clean-up. */
	LEAST_RISING_STEPS = SLICE_COUNT - 2,
	/* A step rises if it has this fraction of the mean one. */
	STEP_FRACTION = 4,
	LEAST_GROWTH_BYTES = 1 << 20,
	/* A killed process with a smaller heap was hardly killed for it. */
	LEAST_KILLED_BYTES = 32 << 20,
	SITES_IN_DETAILS = 3,
};

/* Growth that is freed in the end is how most jobs work, unless it lasts. */
#define LEAST_FREED_GROWTH_NS MILLISECONDS(1000)

/* Until `end_ns`; 0 unless it was steady. A slice's least level passes over what comes and goes. */
static int64_t steady_growth_bytes(const struct heap *heap, int64_t end_ns)
{
	const struct heap_level *level = heap->levels, *end = level + heap->level_count;
	int64_t start_ns = level->clock_ns, floors[SLICE_COUNT], bytes = level->least_bytes;
	for (int i = 0; i < SLICE_COUNT; i++) {
		int64_t limit_ns = start_ns + (end_ns - start_ns) / SLICE_COUNT * (i + 1);
		for (floors[i] = bytes; level < end && level->clock_ns < limit_ns; level++) {
			floors[i] = MIN(floors[i], level->least_bytes);
			bytes = level->last_bytes;
		}
	}
	/* The first floor is that of the empty heap. */
	int64_t growth = MAX(floors[SLICE_COUNT - 1], floors[SLICE_COUNT - 2]) - floors[1];
	int rising_steps = 0;
	for (int i = 1; i < SLICE_COUNT; i++)
		rising_steps += floors[i] - floors[i - 1] > growth / SLICE_COUNT / STEP_FRACTION;
	return rising_steps >= LEAST_RISING_STEPS && growth >= LEAST_GROWTH_BYTES ? growth : 0;
}

enum weight { BY_PEAK = HEAP_AT_PEAK, BY_END = HEAP_AT_END, BY_GROWTH };

static int64_t weight_of(const struct heap_site *site, enum weight weight)
{
	return weight == BY_GROWTH ? site->grown_bytes : site->bytes[weight];
}

/* Moves it to `first`. */
static void pick_heaviest(struct heap_sites *sites, size_t first, enum weight weight)
{
	for (size_t i = first + 1; i < sites->count; i++) {
		struct heap_site other = sites->items[i];
		if (weight_of(&other, weight) <= weight_of(&sites->items[first], weight))
			continue;
		sites->items[i] = sites->items[first];
		sites->items[first] = other;
	}
}

static void add_sites_since(struct finding *finding, const struct heap *heap, enum weight weight,
			    int64_t since_ns)
{
	struct heap_sites sites = {0};
	heap_sites_add(&sites, heap, since_ns);
	pick_heaviest(&sites, 0, weight);
	/* Growth may be spread over stacks that each allocate once. */
	if (sites.count && weight == BY_GROWTH && !sites.items->grown_bytes)
		weight = BY_END;
	for (size_t i = 0; i < sites.count && i < SITES_IN_DETAILS; i++) {
		pick_heaviest(&sites, i, weight);
		int64_t bytes = weight_of(&sites.items[i], weight);
		if (!bytes || share_of(bytes, weight_of(sites.items, weight)) < DETAIL_SHARE)
			break;
		char *label = heap_site_label(&sites.items[i]);
		finding_detail(finding, "%s from %s", human_bytes((uint64_t)bytes).text, label);
		free(label);
		finding->place = i ? finding->place : sites.items[i].place;
	}
	free(sites.items);
}

static void add_sites(struct finding *finding, const struct heap *heap, enum weight weight)
{
	add_sites_since(finding, heap, weight, 0);
}

static struct finding facts_of(const struct heap *heap, const char *kind, enum urgency urgency)
{
	return (struct finding){kind, urgency, .exhibit = {.process = heap->image->process}};
}

static bool find_exhaustion(struct analysis *analysis, const struct heap *heap)
{
	const struct process *process = heap->image->process;
	/* Many programs probe for a size, and cope. Being stopped later is not that one's doing. */
	bool has_failed = !process->timeout_ns &&
			  (process_has_crashed(process) || process_exit_code(process) > 0);
	bool was_killed = process->ending == ENDING_KILLED && !process->timeout_ns &&
			  (process->status < 0 || process_signal(process) == SIGKILL);
	if (heap->image != process->image)
		return false;
	if (has_failed && heap->refused_bytes) {
		struct finding *finding = finding_add(
			analysis, facts_of(heap, "out_of_memory", URGENCY_FATAL),
			"%s (pid %d) was refused %s, and failed; its heap had reached %s.",
			heap->image->program, process->pid,
			human_bytes((uint64_t)heap->refused_bytes).text,
			human_bytes((uint64_t)heap->peak_bytes).text);
		add_sites(finding, heap, BY_PEAK);
		finding_detail(finding, "refused at %s",
			       place_text(site_place(&heap->refused_site)));
		if (heap->refused_bytes > heap->peak_bytes)
			finding->place = site_place(&heap->refused_site);
		return true;
	}
	if (was_killed && heap->bytes >= MAX(LEAST_KILLED_BYTES, heap->peak_bytes / 2))
		add_sites(finding_add(analysis, facts_of(heap, "killed_with_heap", URGENCY_NOTE),
				      "%s (pid %d) was killed with %s in its heap. If memory ran "
				      "out, the kernel's log says so.",
				      heap->image->program, process->pid,
				      human_bytes((uint64_t)heap->bytes).text),
			  heap, BY_END);
	return false;
}

/* By the stacks that grew; or else by the whole heap, whose growth may be spread over many. */
static bool keeps_growth(const struct heap *heap, int64_t since_ns)
{
	int64_t grown_bytes = 0;
	TABLE_FOR_EACH (entry, &heap->holdings)
		grown_bytes = MIN(grown_bytes + holding_grown_bytes(heap, entry->value, since_ns),
				  heap->bytes);
	int64_t growth = steady_growth_bytes(heap, heap->levels[heap->level_count - 1].clock_ns);
	return grown_bytes >= LEAST_GROWTH_BYTES ||
	       (growth && heap_leaked_bytes(heap) >= heap->peak_bytes / 2);
}

static struct finding *add_kept_growth(struct analysis *analysis, const struct heap *heap,
				       enum urgency urgency, const char *when)
{
	const struct process *process = heap->image->process;
	return finding_add(
		analysis, facts_of(heap, "heap_growth", urgency),
		"The heap of %s (pid %d) grew steadily%s, and %s was %s.", heap->image->program,
		process->pid, when, human_bytes((uint64_t)heap_leaked_bytes(heap)).text,
		process->ending == ENDING_EXIT ? "never freed" : "still held at the end");
}

static void find_growth(struct analysis *analysis, const struct heap *heap,
			const struct heap_rounds *rounds)
{
	const struct process *process = heap->image->process;
	int64_t start_ns = heap->levels->clock_ns, rising_ns = heap->peak_ns - start_ns;
	if (heap_rounds_pile_up(rounds, heap) && keeps_growth(heap, rounds->first_ns))
		add_sites_since(add_kept_growth(analysis, heap, URGENCY_SLOW,
						heap_rounds_are_requests(rounds)
							? " as it served requests"
							: " from one rest to the next"),
				heap, BY_GROWTH, rounds->first_ns);
	else if (keeps_growth(heap, 0)) {
		struct finding *note = add_kept_growth(analysis, heap, URGENCY_NOTE, "");
		add_sites(note, heap, BY_GROWTH);
		finding_detail(note, "That may be data which it needs: it did not pile up over "
				     "requests or rests.");
	} else if (rising_ns >= MAX(LEAST_FREED_GROWTH_NS, (heap_end_ns(heap) - start_ns) / 2) &&
		   steady_growth_bytes(heap, heap->peak_ns))
		add_sites(
			finding_add(analysis, facts_of(heap, "heap_growth", URGENCY_NOTE),
				    "The heap of %s (pid %d) grew steadily for %s, to %s, most of "
				    "which was freed at the end.",
				    heap->image->program, process->pid,
				    human_duration(rising_ns).text,
				    human_bytes((uint64_t)heap->peak_bytes).text),
			heap, BY_PEAK);
}

void heap_judge(struct analysis *analysis, const struct heap *heap,
		const struct heap_rounds *rounds)
{
	if (!find_exhaustion(analysis, heap) && heap->level_count)
		find_growth(analysis, heap, rounds);
}
