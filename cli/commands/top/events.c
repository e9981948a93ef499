/* The table of events by MCV. */
#include "cli/base/escape.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/base/progress.h"
#include "cli/commands/top/top.h"
#include "cli/trace/reader/in_place.h"

#include <inttypes.h>

enum { MODEL_LIMIT = 1 << 8, EVENTS_PER_MODEL = 1 << 16 };

struct census {
	struct top *top;
	/* For each model, by category and value. */
	uint64_t *counts[MODEL_LIMIT];
	uint64_t total;
};

struct event_count {
	char mcv[3];
	uint64_t count, key;
};

static int compare_rows(const void *first, const void *second)
{
	const struct event_count *a = first, *b = second;
	return COMPARE(b->key, a->key) ?: memcmp(a->mcv, b->mcv, sizeof a->mcv);
}

static void print_rows(const struct census *census, const struct event_count *rows, size_t count)
{
	if (!census->top->view.json) {
		for (size_t i = 0; i < count; i++) {
			char *mcv = escape_bytes(rows[i].mcv, sizeof rows[i].mcv);
			printf("%s %10" PRIu64 "\n", mcv, rows[i].count);
			free(mcv);
		}
		return;
	}
	cJSON *result = cJSON_CreateObject(), *events = cJSON_AddArrayToObject(result, "events");
	for (size_t i = 0; i < count; i++) {
		cJSON *event = json_append_object(events);
		cJSON_AddItemToObject(event, "mcv", json_bytes(rows[i].mcv, sizeof rows[i].mcv));
		json_add_unsigned(event, "count", rows[i].count);
	}
	json_add_unsigned(cJSON_AddObjectToObject(result, "total"), "count", census->total);
	top_print_json(census->top, result, &census->top->view.loss);
}

static void show(const struct census *census, bool is_last)
{
	struct event_count *rows = NULL;
	size_t count = 0;
	for (uint32_t model = 0; model < MODEL_LIMIT; model++) {
		for (uint32_t rest = 0; census->counts[model] && rest < EVENTS_PER_MODEL; rest++) {
			struct event_count row = {.count = census->counts[model][rest]};
			if (!row.count)
				continue;
			mcv_put(row.mcv, model | rest << 8);
			row.key = census->top->order == SORT_BY_COUNT ? row.count : 0;
			ARRAY_APPEND(rows, count, row);
		}
	}
	ARRAY_SORT(rows, count, compare_rows);
	size_t shown = top_begin_table(census->top, count, is_last);
	print_rows(census, rows, rows ? shown : 0);
	fflush(stdout);
	free(rows);
}

static void show_if_due(void *context)
{
	struct census *census = context;
	if (top_is_due(census->top, census->total))
		show(census, false);
}

int top_events(struct top *top)
{
	struct census census = {.top = top};
	struct trace *trace = top->view.trace;
	struct reader *reader = reader_open_unordered(trace);
	reader_on_idle(reader, show_if_due, &census);
	progress_begin("reading events", trace->total_bytes);
	struct event event;
	int result;
	while ((result = reader_step(reader, &event)) > 0) {
		if (!view_selects(&top->view, &event))
			continue;
		uint64_t **counts = &census.counts[event.mcv % MODEL_LIMIT];
		if (!*counts)
			*counts = allocate_array(EVENTS_PER_MODEL, sizeof **counts);
		(*counts)[event.mcv / MODEL_LIMIT]++;
		census.total++;
	}
	progress_end();
	reader_close(reader);
	if (result == 0) {
		loss_warn(trace, &top->view.loss);
		show(&census, true);
	}
	for (size_t model = 0; model < MODEL_LIMIT; model++)
		free(census.counts[model]);
	return result;
}
