/* The time in the tasks and states of ovni's models. */
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"
#include "cli/replay/state_totals.h"

#include <ctype.h>

struct states {
	const struct selection *selection;
	struct state_totals totals;
};

static void begin(struct analysis *analysis, void *state)
{
	((struct states *)state)->selection = analysis->pass->selection;
}

static void add_stay(void *context, const struct stay *stay)
{
	struct states *states = context;
	if (!states->selection || filter_stay(states->selection->filter, stay))
		state_totals_add(&states->totals, stay);
}

static void finish(struct analysis *analysis, void *state)
{
	(void)analysis;
	struct states *states = state;
	struct state_totals sorted = state_totals_sorted(&states->totals);
	free(states->totals.items);
	states->totals = sorted;
}

static void print(struct sheet *sheet, void *state)
{
	const struct state_totals *totals = &((struct states *)state)->totals;
	if (!totals->count)
		return;
	sheet_heading(sheet, "Tasks and states, summed over threads");
	for (size_t i = 0; i <= sheet_rows(sheet, totals->count); i++) {
		char *line = state_total_to_string(i ? &totals->items[i - 1] : NULL);
		for (char *letter = line; !i && *letter; letter++)
			*letter = (char)toupper(*letter);
		sheet_line(sheet, "%s", line);
		free(line);
	}
	sheet_rest(sheet, totals->count);
}

static void print_json(struct sheet *sheet, void *state)
{
	const struct state_totals *totals = &((struct states *)state)->totals;
	sheet_list_begin(sheet, "states");
	for (size_t i = 0; i < totals->count; i++)
		sheet_item(sheet, state_total_to_json(&totals->items[i]));
}

static void release(struct analysis *analysis, void *state)
{
	(void)analysis;
	free(((struct states *)state)->totals.items);
}

const struct section states_section = {
	.state_size = sizeof(struct states),
	.begin = begin,
	.hooks.stay_end = add_stay,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.release = release,
};
