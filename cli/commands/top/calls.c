/* The table of calls, and that of the models' states. */
#include "cli/base/escape.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/base/units.h"
#include "cli/commands/top/top.h"
#include "cli/replay/state_totals.h"

#include <errno.h>

struct name_totals {
	const char *name;
	uint64_t count, errors, total_ns, self_ns, longest_ns, bytes;
	/* What the rows are sorted by, greatest first. */
	uint64_t key;
};

struct tally {
	struct top *top;
	/* By name_index. */
	struct name_totals *rows;
	size_t row_count;
	uint64_t thread_count, process_count;
	struct loss loss;
	struct state_totals states;
	uint64_t stay_count;
};

static inline void add_call(struct name_totals *row, const struct call *call)
{
	uint64_t duration_ns = (uint64_t)(call->end_ns - call->start_ns);
	row->name = call->name;
	row->count++;
	row->errors += call->error != 0;
	row->total_ns += duration_ns;
	row->self_ns += (uint64_t)call->self_ns;
	row->bytes += call->bytes;
	if (duration_ns > row->longest_ns)
		row->longest_ns = duration_ns;
}

/* Apart, so that count_call() needs no stack frame. */
static __attribute__((noinline)) void add_first_call(struct tally *tally, const struct call *call)
{
	add_call(ARRAY_AT(tally->rows, tally->row_count, call->name_index), call);
}

static void count_call(void *context, const struct call *call)
{
	struct tally *tally = context;
	if (call->name_index < tally->row_count)
		add_call(&tally->rows[call->name_index], call);
	else
		add_first_call(tally, call);
}

static void count_selected_call(void *context, const struct call *call)
{
	struct tally *tally = context;
	if (filter_call(&tally->top->view.filter, call))
		count_call(tally, call);
}

static void count_stay(void *context, const struct stay *stay)
{
	struct tally *tally = context;
	if (!filter_stay(&tally->top->view.filter, stay))
		return;
	state_totals_add(&tally->states, stay);
	tally->stay_count++;
}

static void count_thread(void *context, struct thread *thread)
{
	struct tally *tally = context;
	tally->thread_count++;
	tally->process_count += thread == thread->process->first_thread;
}

static void count_loss(void *context, struct thread *thread, enum record_kind kind,
		       const struct fields *fields, int64_t clock_ns)
{
	(void)thread, (void)clock_ns;
	if (kind == RECORD_LOSS)
		loss_add(&((struct tally *)context)->loss, fields);
}

static struct name_totals sum_rows(const struct tally *tally)
{
	struct name_totals sum = {.name = "total"};
	for (size_t i = 0; i < tally->row_count; i++) {
		const struct name_totals *row = &tally->rows[i];
		sum.count += row->count;
		sum.errors += row->errors;
		sum.total_ns += row->total_ns;
		sum.self_ns += row->self_ns;
		sum.bytes += row->bytes;
		if (row->longest_ns > sum.longest_ns)
			sum.longest_ns = row->longest_ns;
	}
	return sum;
}

static int compare_rows(const void *first, const void *second)
{
	const struct name_totals *a = first, *b = second;
	return COMPARE(b->key, a->key) ?: strcmp(a->name, b->name);
}

static void print_row(const struct name_totals *row)
{
	char *name = escape_text(row->name);
	printf("%13s %9s %9s %9s %9s %10s  %s\n", human_count(row->count).text,
	       row->errors ? human_count(row->errors).text : "-",
	       human_duration((int64_t)row->total_ns).text,
	       human_duration(row->count ? (int64_t)(row->total_ns / row->count) : 0).text,
	       human_duration((int64_t)row->longest_ns).text,
	       row->bytes ? human_bytes(row->bytes).text : "-", name);
	free(name);
}

static void print_text(const struct tally *tally, const struct name_totals *rows, size_t count)
{
	printf("%13s %9s %9s %9s %9s %10s  %s\n", "calls", "errors", "time", "mean", "longest",
	       "bytes", "name");
	for (size_t i = 0; i < count; i++)
		print_row(&rows[i]);
	struct name_totals sum = sum_rows(tally);
	print_row(&sum);
	if (tally->loss.calls)
		printf("%13s more were lost\n", human_count(tally->loss.calls).text);
}

static void print_states(const struct state_totals *states)
{
	for (size_t i = 0; i <= states->count; i++)
		put_escaped_line(stdout, "  ",
				 state_total_to_string(i ? &states->items[i - 1] : NULL));
}

static void add_numbers(cJSON *object, const struct name_totals *row)
{
	json_add_unsigned(object, "count", row->count);
	json_add_unsigned(object, "errors", row->errors);
	json_add_unsigned(object, "total_ns", row->total_ns);
	json_add_unsigned(object, "self_ns", row->self_ns);
	json_add_unsigned(object, "max_ns", row->longest_ns);
	json_add_unsigned(object, "bytes", row->bytes);
}

static void print_json(const struct tally *tally, const struct name_totals *rows, size_t count,
		       const struct state_totals *states, const struct replay *replay)
{
	cJSON *result = cJSON_CreateObject(), *calls = cJSON_AddArrayToObject(result, "calls");
	for (size_t i = 0; i < count; i++) {
		cJSON *call = json_append_object(calls);
		json_add_text(call, "name", rows[i].name);
		add_numbers(call, &rows[i]);
	}
	struct name_totals sum = sum_rows(tally);
	add_numbers(cJSON_AddObjectToObject(result, "total"), &sum);
	cJSON *list = cJSON_AddArrayToObject(result, "states");
	for (size_t i = 0; i < states->count; i++)
		cJSON_AddItemToArray(list, state_total_to_json(&states->items[i]));
	json_add_unsigned(result, "processes", tally->process_count);
	json_add_unsigned(result, "threads", tally->thread_count);
	if (replay) {
		json_add_unsigned(result, "events", replay->event_count);
		json_add_integer(result, "duration_ns", replay->end_ns - replay->start_ns);
	}
	top_print_json(tally->top, result, &tally->loss);
}

static int compare_state_names(const void *first, const void *second)
{
	const struct state_total *a = first, *b = second;
	return strcmp(a->state->name, b->state->name)
		       ?: COMPARE(a->state->channel, b->state->channel);
}

/* `replay` is NULL until the last table. */
static void show(const struct tally *tally, const struct replay *replay)
{
	struct name_totals *rows = NULL;
	size_t count = 0;
	for (size_t i = 0; i < tally->row_count; i++) {
		struct name_totals row = tally->rows[i];
		const uint64_t keys[] = {[SORT_BY_COUNT] = row.count,
					 [SORT_BY_TIME] = row.total_ns,
					 [SORT_BY_ERRORS] = row.errors,
					 [SORT_BY_BYTES] = row.bytes,
					 [SORT_BY_NAME] = 0};
		row.key = keys[tally->top->order];
		if (row.count)
			ARRAY_APPEND(rows, count, row);
	}
	ARRAY_SORT(rows, count, compare_rows);
	size_t shown = top_begin_table(tally->top, count, replay != NULL);
	struct state_totals states = state_totals_sorted(&tally->states);
	if (tally->top->order == SORT_BY_NAME)
		ARRAY_SORT(states.items, states.count, compare_state_names);
	if (states.count > tally->top->limit)
		states.count = tally->top->limit;
	if (tally->top->view.json) {
		print_json(tally, rows, rows ? shown : 0, &states, replay);
	} else {
		bool has_calls = count || tally->loss.calls || !states.count;
		if (has_calls)
			print_text(tally, rows, rows ? shown : 0);
		if (has_calls && states.count)
			putchar('\n');
		if (states.count)
			print_states(&states);
	}
	free(states.items);
	fflush(stdout);
	free(rows);
}

static void show_if_due(void *context)
{
	struct tally *tally = context;
	if (top_is_due(tally->top, sum_rows(tally).count + tally->stay_count))
		show(tally, NULL);
}

int top_calls(struct top *top)
{
	struct tally tally = {.top = top};
	struct replay_hooks hooks = {
		.call_end = top->view.filter.kinds ? count_selected_call : count_call,
		.thread_begin = count_thread,
		.record = count_loss,
		.stay_end = count_stay,
		.idle = show_if_due,
		/* What a name stands for depends on the other streams. */
		.any_order = !top->view.filter.has_names,
	};
	struct replay *replay = replay_run(top->view.trace, &hooks, &tally);
	int result = replay ? 0 : -EINVAL;
	if (replay) {
		tally.loss = replay->loss;
		show(&tally, replay);
		filter_finish(&top->view.filter, replay);
	}
	replay_free(replay);
	free(tally.rows);
	free(tally.states.items);
	return result;
}
