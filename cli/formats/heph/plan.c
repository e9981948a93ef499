#include "cli/formats/heph/plan.h"
#include "cli/base/units.h"

#include <inttypes.h>
#include <stdio.h>

/* The first is the emulator's; the second bounds the search for a lane. */
enum { DEPTH_LIMIT = 512, LANES_TRIED = 8, GAP_WARNING_LIMIT = 10 };

struct stream_facts {
	uint64_t missing_count;
	/* The lane of the thread that our export described, plus one. */
	size_t own_lane;
};

/* The ends of the events that are open in a lane, outermost first. */
struct open_ends {
	uint64_t *ends_ns;
	size_t depth, deepest;
	uint32_t lane;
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
	return left->stream != right->stream ? COMPARE(left->stream, right->stream)
					     : COMPARE(left->counter, right->counter);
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
		widest = gap > widest ? gap : widest;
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
			    struct lane *lane)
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
	*lane = (struct lane){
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
	struct lane lane;
	if (facts->own_lane || !read_own_thread(planner->file, entry, &lane))
		return false;
	if (table_get(tids, (uint64_t)lane.tid)) {
		free(lane.program);
		free(lane.name);
		return false;
	}
	*table_slot(tids, (uint64_t)lane.tid) = planner;
	*table_slot(&planner->used_ids, (uint64_t)lane.tid) = planner;
	*table_slot(&planner->used_ids, (uint64_t)lane.pid) = planner;
	lane.missing_count = facts->missing_count;
	facts->missing_count = 0;
	ARRAY_APPEND(planner->plan->lanes, planner->plan->lane_count, lane);
	facts->own_lane = planner->plan->lane_count;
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

static uint32_t add_lane(struct planner *planner, const struct heph_entry *entry, size_t number)
{
	struct heph_plan *plan = planner->plan;
	struct stream_facts *facts = facts_of(planner, entry->stream);
	bool holds_calls = facts->own_lane && entry->substream == HEPH_CALLS;
	if (holds_calls && number == 0)
		return (uint32_t)facts->own_lane - 1;
	while (table_get(&planner->used_ids, (uint64_t)++planner->last_id))
		;
	if (!facts->own_lane && !planner->foreign_pid)
		planner->foreign_pid = planner->last_id;
	char suffix[32] = "";
	if (number)
		snprintf(suffix, sizeof suffix, " #%zu", number + 1);
	ARRAY_APPEND(plan->lanes, plan->lane_count,
		     (struct lane){
			     .pid = facts->own_lane ? plan->lanes[facts->own_lane - 1].pid
						    : planner->foreign_pid,
			     .tid = planner->last_id,
			     .name = format_string("stream %" PRIu32 ".%" PRIu64 "%s",
						   entry->stream, entry->substream, suffix),
			     .start_ns = entry->start_ns,
			     .missing_count = facts->missing_count,
			     .holds_calls = holds_calls,
		     });
	facts->missing_count = 0;
	return (uint32_t)plan->lane_count - 1;
}

static bool fits(struct open_ends *open, const struct heph_entry *entry)
{
	while (open->depth && open->ends_ns[open->depth - 1] <= entry->start_ns)
		open->depth--;
	return !open->depth ||
	       (open->depth < DEPTH_LIMIT && open->ends_ns[open->depth - 1] >= entry->end_ns);
}

/* Tries the first few lanes, then a few of the others in turn: trying all would
 * take quadratic time when thousands of events cross. */
static void spread_substream(struct planner *planner, struct heph_entry *entries, size_t count)
{
	struct open_ends *lanes = NULL;
	size_t lane_count = 0, turn = 0;
	for (struct heph_entry *entry = entries; entry < entries + count; entry++) {
		struct open_ends *open = NULL;
		for (size_t i = 0; !open && i < lane_count && i < 2 * (size_t)LANES_TRIED; i++) {
			size_t at = i < LANES_TRIED
					    ? i
					    : LANES_TRIED + turn++ % (lane_count - LANES_TRIED);
			open = fits(&lanes[at], entry) ? &lanes[at] : NULL;
		}
		if (!open) {
			open = ARRAY_AT(lanes, lane_count, lane_count);
			open->lane = add_lane(planner, entry, lane_count - 1);
		}
		*ARRAY_AT(open->ends_ns, open->deepest, open->depth++) = entry->end_ns;
		entry->lane = open->lane;
		struct lane *lane = &planner->plan->lanes[open->lane];
		lane->start_ns =
			entry->start_ns < lane->start_ns ? entry->start_ns : lane->start_ns;
		lane->end_ns = entry->end_ns > lane->end_ns ? entry->end_ns : lane->end_ns;
	}
	for (size_t i = 0; i < lane_count; i++)
		free(lanes[i].ends_ns);
	free(lanes);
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

static int compare_substreams(const struct heph_entry *left, const struct heph_entry *right)
{
	return left->stream != right->stream ? COMPARE(left->stream, right->stream)
					     : COMPARE(left->substream, right->substream);
}

static int compare_by_substream(const void *a, const void *b)
{
	int order = compare_substreams(a, b);
	return order ? order : compare_times(a, b);
}

static int compare_by_lane(const void *a, const void *b)
{
	const struct heph_entry *left = a, *right = b;
	return left->lane != right->lane ? COMPARE(left->lane, right->lane) : compare_times(a, b);
}

void heph_plan(struct heph_plan *plan, struct heph_file *file)
{
	struct planner planner = {.plan = plan, .file = file};
	find_gaps(&planner);
	take_own_threads(&planner);
	struct heph_entry *entries = file->entries;
	ARRAY_SORT(entries, file->entry_count, compare_by_substream);
	for (size_t first = 0, end = 0; first < file->entry_count; first = end) {
		while (end < file->entry_count &&
		       !compare_substreams(&entries[first], &entries[end]))
			end++;
		spread_substream(&planner, entries + first, end - first);
	}
	ARRAY_SORT(entries, file->entry_count, compare_by_lane);
	plan->start_ns = UINT64_MAX;
	for (size_t i = 0; i < plan->lane_count; i++)
		if (plan->lanes[i].start_ns < plan->start_ns)
			plan->start_ns = plan->lanes[i].start_ns;
	table_clear(&planner.streams, free);
	table_clear(&planner.used_ids, NULL);
}

void heph_plan_free(struct heph_plan *plan)
{
	for (size_t i = 0; i < plan->lane_count; i++) {
		free(plan->lanes[i].program);
		free(plan->lanes[i].name);
	}
	free(plan->lanes);
}
