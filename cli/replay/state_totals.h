/* The time in each task type and state of ovni's models, summed over threads. */
#pragma once

#include "cli/replay/replay.h"

struct state_total {
	const struct model_state *state;
	uint64_t count, total_ns, self_ns, longest_ns;
};

/* Starts zeroed. Free `items`. */
struct state_totals {
	struct state_total *items;
	size_t count;
};

void state_totals_add(struct state_totals *totals, const struct stay *stay);
/* A copy without the unused states, the one with the most time of its own first and the
 * implied ones last. It is empty if threads did nothing but run. */
struct state_totals state_totals_sorted(const struct state_totals *totals);

/* A line of a table, not escaped; of NULL, its heading. Free it. */
char *state_total_to_string(const struct state_total *total);
cJSON *state_total_to_json(const struct state_total *total);
