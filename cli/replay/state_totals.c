#include "cli/replay/state_totals.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/base/units.h"

void state_totals_add(struct state_totals *totals, const struct stay *stay)
{
	struct state_total *total = ARRAY_AT(totals->items, totals->count, stay->state->index);
	uint64_t duration_ns = (uint64_t)(stay->end_ns - stay->start_ns);
	total->state = stay->state;
	total->count++;
	total->total_ns += duration_ns;
	total->self_ns += (uint64_t)stay->self_ns;
	total->longest_ns = MAX(total->longest_ns, duration_ns);
}

static int most_time_first(const void *left, const void *right)
{
	const struct state_total *a = left, *b = right;
	if ((a->state->kind == STAY_IMPLIED) != (b->state->kind == STAY_IMPLIED))
		return a->state->kind == STAY_IMPLIED ? 1 : -1;
	if (a->self_ns != b->self_ns)
		return COMPARE(b->self_ns, a->self_ns);
	return COMPARE(a->state->channel, b->state->channel)
		       ?: strcmp(a->state->name, b->state->name);
}

struct state_totals state_totals_sorted(const struct state_totals *totals)
{
	struct state_totals sorted = {0};
	bool says_something = false;
	for (size_t i = 0; i < totals->count; i++) {
		if (!totals->items[i].count)
			continue;
		says_something |= totals->items[i].state->kind != STAY_IMPLIED;
		ARRAY_APPEND(sorted.items, sorted.count, totals->items[i]);
	}
	if (!says_something)
		sorted.count = 0;
	ARRAY_SORT(sorted.items, sorted.count, most_time_first);
	return sorted;
}

char *state_total_to_string(const struct state_total *total)
{
#define COLUMNS "%11s %9s %9s %9s  %-18s  %s"
	if (!total)
		return format_string(COLUMNS, "count", "self", "total", "longest", "kind", "state");
	return format_string(COLUMNS, human_count(total->count).text,
			     human_duration((int64_t)total->self_ns).text,
			     human_duration((int64_t)total->total_ns).text,
			     human_duration((int64_t)total->longest_ns).text,
			     channel_table[total->state->channel].title, total->state->name);
}

cJSON *state_total_to_json(const struct state_total *total)
{
	const struct model_state *state = total->state;
	int paraver_type = state->value ? channel_table[state->channel].paraver_type : 0;
	bool is_task = state->kind == STAY_IN_TASK;
	cJSON *object = cJSON_CreateObject();
	json_add_text(object, "name", state->name);
	json_add_text(object, "model", state->model);
	json_add_text(object, "kind", channel_table[state->channel].title);
	cJSON_AddBoolToObject(object, "is_task", is_task);
	json_add_unsigned(object, "count", total->count);
	json_add_unsigned(object, "self_ns", total->self_ns);
	json_add_unsigned(object, "total_ns", total->total_ns);
	json_add_unsigned(object, "max_ns", total->longest_ns);
	json_add_known(object, "paraver_type", paraver_type ?: -1);
	json_add_known(object, "paraver_value", paraver_type && !is_task ? state->value : -1);
	return object;
}
