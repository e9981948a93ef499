#include "cli/html/lanes.h"
#include "cli/html/digits.h"

enum {
	/* One summary in each must fit in LANES_SIZE_LIMIT. */
	LANE_LIMIT = 150000,
	FIRST_RESOLUTION_NS = 1000,
	/* Of the index of a detail, which is not known until the end. */
	DETAIL_DIGITS = 4,
	STATE_MASK_DIGITS = (STATE_COUNT + 4) / 5,
};

struct lane *lanes_open(struct lanes *lanes)
{
	if (lanes->count == LANE_LIMIT)
		return NULL;
	ARRAY_APPEND(lanes->all, lanes->count, allocate(sizeof(struct lane)));
	return lanes->all[lanes->count - 1];
}

static size_t item_size(const struct lane *lane, size_t index)
{
	const struct item *item = &lane->items[index];
	size_t size = digit_count(item->start_ns - (index ? item[-1].end_ns : 0)) +
		      digit_count(item->end_ns - item->start_ns) + DETAIL_DIGITS;
	const struct summary *summary = item->summary;
	if (!summary)
		return size;
	size += digit_count(summary->calls) + digit_count(summary->failures) +
		digit_count(summary->longest_ns) + digit_count((uint32_t)summary->names) +
		digit_count(summary->names >> 32) + STATE_MASK_DIGITS;
	for (int state = 0; state < STATE_COUNT; state++)
		if (summary->state_ns[state])
			size += digit_count(summary->state_ns[state]);
	return size;
}

static struct summary summary_of_call(struct label label, int64_t ns)
{
	struct summary summary = {
		.calls = 1,
		.failures = label.outcome == OUTCOME_FAILED,
		.names = (uint64_t)1 << (label.name < NAME_BITS ? label.name : NAME_BITS - 1),
		.longest_ns = ns,
	};
	summary.state_ns[label.state] = ns;
	return summary;
}

static struct summary summary_of_item(const struct item *item)
{
	return item->summary ? *item->summary
			     : summary_of_call(item->detail->label, item->end_ns - item->start_ns);
}

/* Returns whether `more` brought the longest call. */
static bool item_absorb(struct item *item, const struct summary *more, int64_t end_ns)
{
	if (!item->summary) {
		struct summary own = summary_of_item(item);
		item->summary = allocate(sizeof own);
		*item->summary = own;
	}
	struct summary *summary = item->summary;
	item->end_ns = end_ns;
	summary->calls += more->calls;
	summary->failures += more->failures;
	summary->names |= more->names;
	for (int state = 0; state < STATE_COUNT; state++)
		summary->state_ns[state] += more->state_ns[state];
	if (more->longest_ns <= summary->longest_ns)
		return false;
	summary->longest_ns = more->longest_ns;
	return true;
}

/* Returns the size of what is left. */
static size_t lane_summarise(struct lane *lane, int64_t resolution_ns)
{
	if (!lane->count)
		return 0;
	size_t last = 0, size = 0;
	for (size_t i = 1; i < lane->count; i++) {
		struct item item = lane->items[i];
		if (item.end_ns - lane->items[last].start_ns > resolution_ns) {
			size += item_size(lane, last);
			lane->items[++last] = item;
			continue;
		}
		struct summary more = summary_of_item(&item);
		if (item_absorb(&lane->items[last], &more, item.end_ns))
			lane->items[last].detail = item.detail;
		free(item.summary);
	}
	/* A fresh array, or each lane would hold on to the most that it ever had. */
	if (last + 1 < lane->count) {
		struct item *kept = array_extend(NULL, 0, last + 1, sizeof *kept);
		memcpy(kept, lane->items, (last + 1) * sizeof *kept);
		free(lane->items);
		*lane = (struct lane){kept, last + 1};
	}
	return size + item_size(lane, last);
}

/* Leaves room to spare, so that the work is linear in the number of calls. */
static void coarsen(struct lanes *lanes)
{
	do {
		if (lanes->resolution_ns <= lanes->latest_ns)
			lanes->resolution_ns = 2 * lanes->resolution_ns ?: FIRST_RESOLUTION_NS;
		lanes->size = 0;
		for (size_t i = 0; i < lanes->count; i++)
			lanes->size += lane_summarise(lanes->all[i], lanes->resolution_ns);
	} while (lanes->size > LANES_SIZE_LIMIT / 8 * 7 &&
		 lanes->resolution_ns <= lanes->latest_ns);
	lanes->settled_size = lanes->size;
}

#define LANES_FOR_EACH(item, lanes) \
	for (size_t lane_index = 0; lane_index < (lanes)->count; lane_index++) \
		for (struct item * (item) = (lanes)->all[lane_index]->items; \
		     (item) && \
		     (item) < (lanes)->all[lane_index]->items + (lanes)->all[lane_index]->count; \
		     (item)++)

void lanes_weigh_details(struct lanes *lanes)
{
	TABLE_FOR_EACH (entry, &lanes->details.all) {
		struct detail *detail = entry->value;
		detail->uses = 0;
		detail->worth_ns = 0;
	}
	LANES_FOR_EACH (item, lanes) {
		struct detail *detail = item->detail;
		detail->uses++;
		if (__builtin_add_overflow(detail->worth_ns, item->end_ns - item->start_ns,
					   &detail->worth_ns))
			detail->worth_ns = INT64_MAX;
	}
}

static void shed_details(struct lanes *lanes)
{
	lanes_weigh_details(lanes);
	details_trim_lightest(&lanes->details);
	LANES_FOR_EACH (item, lanes)
		item->detail = item->detail->substitute ?: item->detail;
	details_sweep(&lanes->details);
}

void lanes_add(struct lanes *lanes, struct lane *lane, int64_t start_ns, int64_t end_ns,
	       struct label label, const struct call *call)
{
	struct item *last = lane->count ? &lane->items[lane->count - 1] : NULL;
	if (last && lanes->resolution_ns && end_ns - last->start_ns <= lanes->resolution_ns) {
		struct summary more = summary_of_call(label, end_ns - start_ns);
		lanes->size -= item_size(lane, lane->count - 1);
		if (item_absorb(last, &more, end_ns))
			last->detail = details_find(&lanes->details, label, call);
	} else {
		struct detail *detail = details_find(&lanes->details, label, call);
		ARRAY_APPEND(lane->items, lane->count,
			     (struct item){start_ns, end_ns, detail, NULL});
	}
	lanes->size += item_size(lane, lane->count - 1);
	if (end_ns > lanes->latest_ns)
		lanes->latest_ns = end_ns;

	if (lanes->size > LANES_SIZE_LIMIT && lanes->size > lanes->settled_size / 16 * 17)
		coarsen(lanes);
	if (details_are_many(&lanes->details))
		shed_details(lanes);
}

void lanes_free(struct lanes *lanes)
{
	LANES_FOR_EACH (item, lanes)
		free(item->summary);
	for (size_t i = 0; i < lanes->count; i++) {
		free(lanes->all[i]->items);
		free(lanes->all[i]);
	}
	free(lanes->all);
	details_free(&lanes->details);
}
