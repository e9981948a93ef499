/* The items of a timeline, within a fixed room whatever their number.
 *
 * A lane is a run of items that do not overlap. While all fit, each call is an
 * item. When they do not, the resolution doubles, and neighbours that together
 * span no more than it become one summary. So a call that is longer than the
 * resolution, or that far from others, always stays as it is. */
#pragma once

#include "cli/html/details.h"

enum {
	/* Of the page. */
	LANES_SIZE_LIMIT = 7 * 1000 * 1000,
	/* A summary has a bit for each of the first names; the last is for all others. */
	NAME_BITS = 64,
};

struct summary {
	uint64_t calls, failures, names;
	int64_t longest_ns, state_ns[STATE_COUNT];
};

/* Times count from the start of the trace. */
struct item {
	int64_t start_ns, end_ns;
	/* Of a summary: that of its longest call. */
	struct detail *detail;
	/* NULL for a single call. */
	struct summary *summary;
};

struct lane {
	struct item *items;
	size_t count;
};

/* A zeroed struct is empty. */
struct lanes {
	struct details details;
	struct lane **all;
	size_t count;
	/* 0 while nothing is summarised. */
	int64_t resolution_ns;
	int64_t latest_ns;
	/* At most what the items take in the page, and what that was after the last
	 * coarsening. */
	size_t size, settled_size;
};

/* NULL when there are too many. */
struct lane *lanes_open(struct lanes *lanes);

static inline int64_t lane_end_ns(const struct lane *lane)
{
	return lane->count ? lane->items[lane->count - 1].end_ns : 0;
}

/* It starts no earlier than lane_end_ns(). `call`, which may be NULL, has its values. */
void lanes_add(struct lanes *lanes, struct lane *lane, int64_t start_ns, int64_t end_ns,
	       struct label label, const struct call *call);

/* Sets the worth and uses of each detail. */
void lanes_weigh_details(struct lanes *lanes);
void lanes_free(struct lanes *lanes);
