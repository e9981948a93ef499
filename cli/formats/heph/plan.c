#include "cli/formats/heph/plan.h"
#include "cli/base/units.h"

#include <inttypes.h>
#include <stdio.h>

/* A lane is a run of events that nest: one mark type of one thread. */
enum {
	/* The emulator's. */
	DEPTH_LIMIT = 512,
	/* Bounds the search for a lane. */
	LANES_TRIED = 8,
	/* So many lanes of a stream get a thread each. More share threads, which cost two files. */
	ROOMY_LANES = 32,
	LANES_PER_THREAD = 64,
	/* Keeps all the lanes of a thread within the depth that the readers take. */
	CROWDED_DEPTH_LIMIT = 32,
	GAP_WARNING_LIMIT = 10,
};

struct stream_facts {
	uint64_t missing_count;
	/* The thread that our export described, plus one. */
	size_t own_thread;
	size_t side_thread_count;
};

/* The ends of the events that are open in a lane, outermost first. */
struct lane {
	uint64_t *ends_ns;
	size_t depth, deepest;
};

struct planner {
	struct heph_plan *plan;
	struct heph_file *file;
	struct table streams, used_ids;
	int last_id, foreign_pid;
};

static struct stream_facts *facts_of(struct planner *planner, uint32_t stream)
{
	return table_object(&planner->streams, stream, sizeof(struct stream_facts));
}

static int compare_counters(const void *a, const void *b)
{
	const struct heph_entry *left = a, *right = b;
	return COMPARE(left->stream, right->stream) ?: COMPARE(left->counter, right->counter);
}

/* Counters wrap, repeat and arrive out of order. Seen as a circle, the widest
 * empty arc is what lies outside the trace, and every other one is a gap. */
static uint64_t count_missing(const struct heph_entry *entries, size_t count)
{
	uint32_t widest = entries[0].counter - entries[count - 1].counter - 1;
	uint64_t missing = widest;
	for (size_t i = 1; i < count; i++) {
		uint32_t step = entries[i].counter - entries[i - 1].counter,
			 gap = step - (step > 0);
		missing += gap;
		widest = MAX(gap, widest);
	}
	return missing - widest;
}

static void find_gaps(struct planner *planner)
{
	struct heph_file *file = planner->file;
	ARRAY_SORT(file->entries, file->entry_count, compare_counters);
	size_t gapped = 0;
	for (size_t first = 0, end = 0; first < file->entry_count; first = end) {
		uint32_t stream = file->entries[first].stream;
		while (end < file->entry_count && file->entries[end].stream == stream)
			end++;
		uint64_t missing = count_missing(file->entries + first, end - first);
		facts_of(planner, stream)->missing_count = missing;
		if (missing && ++gapped <= GAP_WARNING_LIMIT)
			warning(file->name, "gaps in the counter of stream %" PRIu32 ": %s missing",
				stream, count_with_noun(missing, "event is", "events are").text);
	}
	if (gapped > GAP_WARNING_LIMIT)
		warning(file->name, "%zu more streams have gaps", gapped - GAP_WARNING_LIMIT);
}

static bool read_own_thread(const struct heph_file *file, const struct heph_entry *entry,
			    struct heph_thread *thread)
{
	struct heph_event event;
	struct heph_cursor cursor = heph_read_event(file, entry->offset, &event);
	struct heph_attribute pid, tid, name, program;
	if (!text_equals(event.description, HEPH_THREAD_DESCRIPTION) ||
	    !heph_next_attribute(&cursor, &pid) || pid.type != HEPH_SIGNED ||
	    !heph_next_attribute(&cursor, &tid) || tid.type != HEPH_SIGNED ||
	    !heph_next_attribute(&cursor, &name) || name.type != HEPH_STRING ||
	    !heph_next_attribute(&cursor, &program) || program.type != HEPH_STRING)
		return false;
	uint64_t ids[] = {heph_take_number(&pid.value, 8), heph_take_number(&tid.value, 8)};
	if (!ids[0] || !ids[1] || ids[0] > INT32_MAX || ids[1] > INT32_MAX)
		return false;
	struct text texts[] = {heph_take_string(&program.value), heph_take_string(&name.value)};
	*thread = (struct heph_thread){
		.pid = (int)ids[0],
		.tid = (int)ids[1],
		.program = copy_bytes(texts[0].bytes, texts[0].size),
		.name = copy_bytes(texts[1].bytes, texts[1].size),
		.start_ns = entry->start_ns,
		.end_ns = entry->end_ns,
		.holds_calls = true,
	};
	return true;
}

static bool take_own_thread(struct planner *planner, const struct heph_entry *entry,
			    struct table *tids)
{
	struct stream_facts *facts = facts_of(planner, entry->stream);
	struct heph_thread thread;
	if (facts->own_thread || !read_own_thread(planner->file, entry, &thread))
		return false;
	if (!table_add(tids, (uint64_t)thread.tid)) {
		free(thread.program);
		free(thread.name);
		return false;
	}
	table_add(&planner->used_ids, (uint64_t)thread.tid);
	table_add(&planner->used_ids, (uint64_t)thread.pid);
	thread.missing_count = facts->missing_count;
	facts->missing_count = 0;
	ARRAY_APPEND(planner->plan->threads, planner->plan->thread_count, thread);
	facts->own_thread = planner->plan->thread_count;
	return true;
}

static void take_own_threads(struct planner *planner)
{
	struct heph_file *file = planner->file;
	struct table tids = {0};
	size_t kept = 0;
	for (size_t i = 0; i < file->entry_count; i++)
		if (file->entries[i].substream != HEPH_LIFE ||
		    !take_own_thread(planner, &file->entries[i], &tids))
			file->entries[kept++] = file->entries[i];
	file->entry_count = kept;
	table_clear(&tids, NULL);
}

/* Returns its position. `number` counts the threads of the entry's group. */
static uint32_t add_thread(struct planner *planner, const struct heph_entry *entry, size_t number)
{
	struct heph_plan *plan = planner->plan;
	struct stream_facts *facts = facts_of(planner, entry->stream);
	bool holds_calls = facts->own_thread && entry->substream == HEPH_CALLS;
	if (holds_calls && number == 0)
		return (uint32_t)facts->own_thread - 1;
	while (table_get(&planner->used_ids, (uint64_t)++planner->last_id))
		;
	if (!facts->own_thread && !planner->foreign_pid)
		planner->foreign_pid = planner->last_id;
	char suffix[32] = "";
	if (facts->own_thread || number)
		snprintf(suffix, sizeof suffix, " #%zu", ++facts->side_thread_count + 1);
	ARRAY_APPEND(
		plan->threads, plan->thread_count,
		(struct heph_thread){
			.pid = facts->own_thread ? plan->threads[facts->own_thread - 1].pid
						 : planner->foreign_pid,
			.tid = planner->last_id,
			.name = format_string("stream %" PRIu32 "%s", entry->stream, suffix),
			.start_ns = entry->start_ns,
			.missing_count = facts->missing_count,
			.holds_calls = holds_calls,
			.is_beside = *suffix || (plan->is_own && entry->substream == HEPH_OTHER),
		});
	facts->missing_count = 0;
	return (uint32_t)plan->thread_count - 1;
}

static bool fits(struct lane *lane, size_t depth_limit, const struct heph_entry *entry)
{
	while (lane->depth && lane->ends_ns[lane->depth - 1] <= entry->start_ns)
		lane->depth--;
	return !lane->depth ||
	       (lane->depth < depth_limit && lane->ends_ns[lane->depth - 1] >= entry->end_ns);
}

/* Leaves each entry's lane in its `thread`, and returns the number of lanes. Tries the
 * first few lanes, then a few of the others in turn: trying all would take quadratic
 * time when thousands of events cross. */
static size_t find_lanes(struct heph_entry *entries, size_t count)
{
	struct lane *lanes = NULL;
	size_t lane_count = 0, turn = 0;
	for (struct heph_entry *entry = entries; entry < entries + count; entry++) {
		size_t found = lane_count;
		for (size_t i = 0;
		     found == lane_count && i < lane_count && i < 2 * (size_t)LANES_TRIED; i++) {
			size_t at = i < LANES_TRIED
					    ? i
					    : LANES_TRIED + turn++ % (lane_count - LANES_TRIED);
			if (fits(&lanes[at], at <= ROOMY_LANES ? DEPTH_LIMIT : CROWDED_DEPTH_LIMIT,
				 entry))
				found = at;
		}
		struct lane *lane = ARRAY_AT(lanes, lane_count, found);
		*ARRAY_AT(lane->ends_ns, lane->deepest, lane->depth++) = entry->end_ns;
		entry->thread = (uint32_t)found;
	}
	for (size_t i = 0; i < lane_count; i++)
		free(lanes[i].ends_ns);
	free(lanes);
	return lane_count;
}

/* The first lane has a thread to itself; the others are dealt to the side threads. */
static void place_group(struct planner *planner, struct heph_entry *entries, size_t count)
{
	struct heph_plan *plan = planner->plan;
	size_t side_count = find_lanes(entries, count) / LANES_PER_THREAD + 1;
	side_count = MAX(side_count, ROOMY_LANES);
	uint32_t *threads = NULL;
	size_t thread_count = 0;
	for (struct heph_entry *entry = entries; entry < entries + count; entry++) {
		size_t lane = entry->thread, number = lane ? (lane - 1) % side_count + 1 : 0;
		if (number == thread_count)
			ARRAY_APPEND(threads, thread_count, add_thread(planner, entry, number));
		entry->thread = *ARRAY_AT(threads, thread_count, number);
		entry->mark_type = lane ? (uint32_t)((lane - 1) / side_count) : 0;
		if ((int)entry->mark_type >= plan->mark_type_count)
			plan->mark_type_count = (int)entry->mark_type + 1;
		struct heph_thread *thread = &plan->threads[entry->thread];
		thread->is_crowded |= entry->mark_type > 0;
		thread->start_ns = MIN(thread->start_ns, entry->start_ns);
		thread->end_ns = MAX(thread->end_ns, entry->end_ns);
	}
	free(threads);
}

/* An event is written when it ends, so of two with the same times, the later
 * encloses the earlier; if they take no time, it follows it. */
static int compare_times(const struct heph_entry *left, const struct heph_entry *right)
{
	if (left->start_ns != right->start_ns)
		return COMPARE(left->start_ns, right->start_ns);
	if (left->end_ns != right->end_ns)
		return COMPARE(right->end_ns, left->end_ns);
	return COMPARE(left->offset, right->offset) * (left->start_ns == left->end_ns ? 1 : -1);
}

/* Before the entries have their threads, `thread` tells a stream's groups apart. */
static int compare_groups(const struct heph_entry *left, const struct heph_entry *right)
{
	return COMPARE(left->stream, right->stream) ?: COMPARE(left->thread, right->thread);
}

static int compare_by_group(const void *a, const void *b)
{
	return compare_groups(a, b) ?: compare_times(a, b);
}

static int compare_by_thread(const void *a, const void *b)
{
	const struct heph_entry *left = a, *right = b;
	return COMPARE(left->thread, right->thread) ?: compare_times(a, b);
}

void heph_plan(struct heph_plan *plan, struct heph_file *file)
{
	struct planner planner = {.plan = plan, .file = file};
	find_gaps(&planner);
	take_own_threads(&planner);
	plan->is_own = plan->thread_count > 0;
	struct heph_entry *entries = file->entries;
	/* A thread of our own export gets back its calls alone. */
	for (size_t i = 0; plan->is_own && i < file->entry_count; i++)
		entries[i].thread = entries[i].substream != HEPH_CALLS &&
				    facts_of(&planner, entries[i].stream)->own_thread;
	ARRAY_SORT(entries, file->entry_count, compare_by_group);
	for (size_t first = 0, end = 0; first < file->entry_count; first = end) {
		while (end < file->entry_count && !compare_groups(&entries[first], &entries[end]))
			end++;
		place_group(&planner, entries + first, end - first);
	}
	ARRAY_SORT(entries, file->entry_count, compare_by_thread);
	plan->start_ns = UINT64_MAX;
	for (size_t i = 0; i < plan->thread_count; i++)
		plan->start_ns = MIN(plan->start_ns, plan->threads[i].start_ns);
	table_clear(&planner.streams, free);
	table_clear(&planner.used_ids, NULL);
}

void heph_plan_free(struct heph_plan *plan)
{
	for (size_t i = 0; i < plan->thread_count; i++) {
		free(plan->threads[i].program);
		free(plan->threads[i].name);
	}
	free(plan->threads);
}
