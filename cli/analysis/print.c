/* The report as a whole: what it covers, and then its sections. */
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

const char *const analysis_section_names[] = {
#define ONLY_PRINTED
#define SECTION(name) #name,
#include "cli/analysis/sections.def"
#undef SECTION
	NULL};

static void print_filter(struct sheet *sheet, const char *options)
{
	const struct analysis *analysis = sheet->analysis;
	sheet_heading(sheet, "Filtered by %s", options);
	sheet_line(sheet,
		   "  \"The run\" is the %s that this selects, of %s. Only selected calls are "
		   "counted.",
		   human_duration(analysis->duration_ns).text,
		   human_duration(analysis->pass->runs_ns).text);
	if (!analysis->pass->is_partial)
		return;
	sheet_line(sheet, "  The LIFE and CPU times of threads and processes are not filtered.");
	sheet_line(sheet, "  Not judged, since they need whole processes: computing, the balance "
			  "of threads, OpenMP and MPI.");
}

static cJSON *filter_json(const struct analysis *analysis, const char *options)
{
	cJSON *object = cJSON_CreateObject();
	json_add_text(object, "options", options);
	json_add_integer(object, "unfiltered_ns", analysis->pass->runs_ns);
	cJSON_AddBoolToObject(object, "whole_processes", !analysis->pass->is_partial);
	return object;
}

void analysis_print(const struct analysis *analysis, const struct report_form *form, FILE *to)
{
	const struct pass *pass = analysis->pass;
	struct sheet sheet = {analysis, to, .row_limit = form->row_limit};
	char *options = pass->selection ? filter_text(pass->selection->filter) : NULL;
	if (form->as_json) {
		sheet_member(&sheet, "trace", json_text(analysis->replay->trace->directory));
		sheet_member(&sheet, "duration_ns", json_integer(analysis->duration_ns));
	}
	if (options && form->as_json)
		sheet_member(&sheet, "filter", filter_json(analysis, options + 1));
	else if (options)
		print_filter(&sheet, options + 1);
	free(options);
	for (size_t i = 0; analysis_section_names[i]; i++) {
		if (form->sections && !(form->sections >> i & 1))
			continue;
		if (form->as_json)
			sections[i]->print_json(&sheet, pass->states[i]);
		else if (pass->running >> i & 1)
			sections[i]->print(&sheet, pass->states[i]);
	}
	if (form->as_json)
		sheet_json_end(&sheet);
}
