#include "cli/commands/faults/results.h"

#include "cli/base/escape.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/base/units.h"

enum { CALLERS_SHOWN = 4, PLACE_WIDTH_LIMIT = 44 };

static const char *const outcome_names[FAULT_OUTCOME_COUNT] = {
	"crash", "hang", "corrupt", "ignored", "not_reached", "recovered", "reported"};

static const char *call_of(const struct fault *fault)
{
	return call_table[fault->place->call_id].name;
}

static const char *file_of(const struct fault *fault)
{
	return fault->attempt->file ? fault->attempt->file->name : NULL;
}

/* As a shell would take it. Free it. */
static char *quoted(const char *rule)
{
	char *text;
	size_t size;
	FILE *to = memory_stream(&text, &size);
	put_shell_word(to, rule);
	fclose(to);
	return text;
}

static void put_details(FILE *to, const char *prefix, const struct fault *fault)
{
	const struct place_account *place = fault->place;
	put_escaped_line(to, prefix,
			 format_string("in %s%s%s; %s", place->program,
				       file_of(fault) ? ", on " : "", file_of(fault) ?: "",
				       fault->detail));
	size_t own = 0;
	while (own < place->stack.count && strcmp(place->stack.items[own], place->place) != 0)
		own++;
	for (size_t i = own + 1; i < place->stack.count && i <= own + CALLERS_SHOWN; i++)
		put_escaped_line(to, prefix,
				 format_string("  called from %s", place->stack.items[i]));
}

static void print_totals(const struct sweep *sweep)
{
	size_t counts[FAULT_OUTCOME_COUNT] = {0};
	for (size_t i = 0; i < sweep->fault_count; i++)
		counts[sweep->faults[i].outcome]++;
	printf("\n%s", COUNTED(sweep->fault_count, "fault").text);
	printf(" in %s", COUNTED(sweep->run_count, "run").text);
	const char *separator = ": ";
	for (int outcome = 0; outcome < FAULT_OUTCOME_COUNT; outcome++) {
		if (!counts[outcome])
			continue;
		printf("%s%zu %s", separator, counts[outcome], outcome_names[outcome]);
		separator = ", ";
	}
	puts(".\nRepeat a row with: ovnitrace run --inject RULE -- COMMAND");
}

static void print_table(const struct sweep *sweep)
{
	int call_width = strlen("CALL"), error_width = strlen("ERROR"),
	    place_width = strlen("PLACE");
	for (const struct fault *at = sweep->faults; at < sweep->faults + sweep->fault_count;
	     at++) {
		call_width = MAX(call_width, (int)strlen(call_of(at)));
		error_width = MAX(error_width, (int)strlen(at->error));
		place_width =
			MAX(place_width, (int)MIN(strlen(at->place->place), PLACE_WIDTH_LIMIT));
	}
	printf("%-11s  %-*s  %-*s  %-*s  RULE\n", "OUTCOME", call_width, "CALL", error_width,
	       "ERROR", place_width, "PLACE");
	for (const struct fault *at = sweep->faults; at < sweep->faults + sweep->fault_count;
	     at++) {
		char *rule = quoted(at->rule);
		put_escaped_line(stdout, "",
				 format_string("%-11s  %-*s  %-*s  %-*s %s",
					       outcome_names[at->outcome], call_width, call_of(at),
					       error_width, at->error, place_width,
					       at->place->place, rule));
		if (fault_is_bad(at->outcome))
			put_details(stdout, "    ", at);
		free(rule);
	}
	print_totals(sweep);
}

static void print_json(const struct sweep *sweep)
{
	cJSON *top = cJSON_CreateObject();
	json_add_unsigned(top, "runs", sweep->run_count + 1);
	json_add_unsigned(top, "untried", sweep->untried_count);
	cJSON_AddItemToObject(top, "doubts", strings_json(&sweep->doubts));
	cJSON *rows = cJSON_AddArrayToObject(top, "faults");
	for (const struct fault *at = sweep->faults; at < sweep->faults + sweep->fault_count;
	     at++) {
		cJSON *row = json_append_object(rows);
		json_add_text(row, "call", call_of(at));
		json_add_text(row, "place", at->place->place);
		json_add_text(row, "error", at->error);
		json_add_text(row, "outcome", outcome_names[at->outcome]);
		json_add_text(row, "rule", at->rule);
		json_add_text(row, "program", at->place->program);
		json_add_text(row, "path", file_of(at));
		json_add_text(row, "detail", at->detail);
		cJSON_AddItemToObject(row, "stack", strings_json(&at->place->stack));
	}
	json_print(stdout, top);
}

static struct test_case case_of(const struct fault *fault)
{
	struct test_case test = {
		format_string("%s %s at %s", call_of(fault), fault->error, fault->place->place),
		fault_is_bad(fault->outcome)	      ? CASE_FAILED
		: fault->outcome == FAULT_NOT_REACHED ? CASE_SKIPPED
						      : CASE_PASSED,
		.message = outcome_names[fault->outcome]};
	size_t size;
	FILE *to = memory_stream(&test.details, &size);
	char *rule = quoted(fault->rule);
	put_escaped_line(to, "", format_string("%s under --inject%s", test.message, rule));
	if (test.result == CASE_FAILED)
		put_details(to, "", fault);
	fclose(to);
	free(rule);
	return test;
}

static struct test_case case_of_doubts(const struct strings *doubts)
{
	struct test_case test = {copy_string("every fault is tried"), CASE_UNDECIDED,
				 .message = doubts->items[0]};
	size_t size;
	FILE *to = memory_stream(&test.details, &size);
	for (size_t i = 0; i < doubts->count; i++)
		put_escaped_line(to, "", copy_string(doubts->items[i]));
	fclose(to);
	return test;
}

void sweep_print(const struct sweep *sweep, enum results_format format)
{
	if (format == RESULTS_TEXT) {
		print_table(sweep);
	} else if (format == RESULTS_JSON) {
		print_json(sweep);
	} else {
		struct test_case *cases = NULL;
		size_t count = 0;
		for (size_t i = 0; i < sweep->fault_count; i++)
			ARRAY_APPEND(cases, count, case_of(&sweep->faults[i]));
		if (sweep->doubts.count)
			ARRAY_APPEND(cases, count, case_of_doubts(&sweep->doubts));
		test_cases_print(cases, count, format, "ovnitrace.faults",
				 basename(sweep->plan.command[0]));
	}
}
