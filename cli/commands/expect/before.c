/* --before FIRST SECOND: every SECOND starts after a FIRST has succeeded. */
#include "cli/commands/expect/assertion.h"

struct first_success {
	const struct thread *thread;
	int64_t end_ns;
};

struct before {
	struct call_set first, second, relatives;
	/* By thread, since the names that select threads are final only at the end. */
	struct table successes;
	/* A call like SECOND that was made in its place; 0 if none. */
	int stand_in;
};

static void prepare(struct assertion *assertion)
{
	struct before *before = assertion->state;
	char **values = assertion->values.items;
	before->first = call_set_parse(assertion->origin, values[0]);
	before->second = call_set_parse(assertion->origin, values[1]);
	before->relatives = call_set_relatives(&before->second);
	question_need_calls(&assertion->question, &before->first, LEVEL_ALWAYS);
	question_need_calls(&assertion->question, &before->second, LEVEL_ALWAYS);
	assertion->expected =
		format_string("a successful %s before every %s", values[0], values[1]);
}

static void on_call(struct assertion *assertion, const struct call *call)
{
	struct before *before = assertion->state;
	int id = call->id;
	if (!(before->first.has[id] || before->second.has[id] || before->relatives.has[id]) ||
	    !scope_has_call(&assertion->question.filter, call))
		return;
	if (before->relatives.has[id] && !before->first.has[id])
		before->stand_in = id;
	if (before->second.has[id]) {
		struct occurrence occurrence = occurrence_of_call(call);
		occurrence.rests_on_absence = true;
		assertion_note(assertion, occurrence, 0);
	}
	if (before->first.has[id] && call_succeeded(call)) {
		struct first_success *success =
			table_object(&before->successes, call->thread->index, sizeof *success);
		if (!success->thread)
			*success = (struct first_success){call->thread, call->end_ns};
	}
}

static void judge(struct assertion *assertion, const struct replay *replay)
{
	(void)replay;
	const struct before *before = assertion->state;
	const char *second = assertion->values.items[1];
	int64_t first_ns = INT64_MAX;
	TABLE_FOR_EACH (entry, &before->successes) {
		const struct first_success *success = entry->value;
		if (success->end_ns < first_ns &&
		    scope_has_thread(&assertion->question.filter, success->thread))
			first_ns = success->end_ns;
	}
	assertion_drop_other_threads(assertion);
	if (!assertion->occurrence_count && before->stand_in)
		strings_add(&assertion->doubts,
			    "there is no %s, but there is %s; name both: '%s,%s'", second,
			    call_table[before->stand_in].name, second,
			    call_table[before->stand_in].name);
	else if (!assertion->occurrence_count)
		strings_add(&assertion->notes, "there is no %s", second);
	ARRAY_KEEP_IF(assertion->occurrences, assertion->occurrence_count, each,
		      (*each)->clock_ns < first_ns);
	/* Each is the first from its place; later ones may have been in order. */
	for (size_t i = 0; i < assertion->occurrence_count; i++)
		assertion->occurrences[i]->count = 1;
	assertion->found = copy_string(count_with_noun(assertion_judge_offences(assertion),
						       "place that calls it too early",
						       "places that call it too early")
					       .text);
}

const struct assertion_kind before_kind = {
	.name = "before",
	.form = VALUE_TWO_WORDS,
	.filters = BY_PROCESS | BY_THREAD | BY_TIME | BY(PATH),
	.state_size = sizeof(struct before),
	.prepare = prepare,
	.call = on_call,
	.judge = judge,
};
