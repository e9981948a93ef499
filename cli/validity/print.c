#include "cli/validity/print.h"
#include "cli/base/escape.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/base/units.h"

#include <inttypes.h>

char *problem_describe(const struct problem *problem)
{
	char place[32] = "";
	if (problem->offset != NO_OFFSET)
		snprintf(place, sizeof place, "byte %" PRId64 ": ", problem->offset);
	return format_string("%s: %s%s%s [%s]", problem->path, place, problem->fault.text,
			     problem->is_repairable ? "; try 'ovnitrace repair'" : "",
			     rule_name(problem->fault.rule));
}

static char *summarize(const char *directory, const struct verdict *verdict)
{
	size_t count = verdict->problem_count;
	if (count)
		return format_string("%s: not valid: %s%s", directory,
				     COUNTED(count, "problem").text,
				     count > SHOWN_LINE_LIMIT ? "; --json lists all" : "");
	return format_string("%s: valid: %s in %s", directory,
			     COUNTED(verdict->event_count, "event").text,
			     COUNTED(verdict->stream_count, "stream").text);
}

void verdict_print(const char *directory, const struct verdict *verdict)
{
	for (size_t i = 0; i < verdict->problem_count && i < SHOWN_LINE_LIMIT; i++)
		put_escaped_line(stdout, "", problem_describe(&verdict->problems[i]));
	put_escaped_line(stdout, "", summarize(directory, verdict));
	if (loss_is_any(&verdict->loss)) {
		char *loss = loss_to_string(&verdict->loss);
		printf("lost while tracing: %s\n", loss);
		free(loss);
	}
	for (size_t i = 0; i < verdict->note_count; i++)
		put_escaped_line(stdout, "", format_string("note: %s", verdict->notes[i]));
}

static void add_problem(cJSON *problems, const struct problem *problem)
{
	cJSON *object = json_append_object(problems);
	json_add_text(object, "file", problem->path);
	json_add_known(object, "offset", problem->offset);
	json_add_text(object, "rule", rule_name(problem->fault.rule));
	json_add_text(object, "message", problem->fault.text);
	cJSON_AddBoolToObject(object, "repairable", problem->is_repairable);
}

cJSON *verdict_to_json(const char *directory, const struct verdict *verdict)
{
	cJSON *root = cJSON_CreateObject();
	json_add_text(root, "trace", directory);
	cJSON_AddBoolToObject(root, "valid", !verdict->problem_count);
	json_add_unsigned(root, "looms", verdict->loom_count);
	json_add_unsigned(root, "processes", verdict->process_count);
	json_add_unsigned(root, "streams", verdict->stream_count);
	json_add_unsigned(root, "events", verdict->event_count);
	cJSON_AddItemToObject(root, "lost", loss_to_json(&verdict->loss));
	cJSON *problems = cJSON_AddArrayToObject(root, "problems");
	for (size_t i = 0; i < verdict->problem_count; i++)
		add_problem(problems, &verdict->problems[i]);
	cJSON *notes = cJSON_AddArrayToObject(root, "notes");
	for (size_t i = 0; i < verdict->note_count; i++)
		cJSON_AddItemToArray(notes, json_text(verdict->notes[i]));
	return root;
}
