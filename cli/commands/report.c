/* ovnitrace report: prints the chosen sections of the analysis. */
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"
#include "cli/base/options.h"
#include "cli/commands/commands.h"

enum { DEFAULT_ROWS = 10 };

static const char help[] =
	"Usage: ovnitrace report [OPTION]... [DIR]\n"
	"Say why the traced program was slow or stuck, and where its time went.\n\n"
	"  -n, --rows N          show at most N rows of each table (default 10)\n"
	"  -a, --all             show every row\n"
	"  -s, --sections LIST   show only these, separated by commas:\n"
	"                       "
#define SECTION(name) " " #name
#include "cli/analysis/sections.def"
#undef SECTION
	"\n"
	"      --json            print JSON, always with every row\n"
	"      --strict          exit with 1 if there is a finding\n"
	"  -h, --help            show this help\n";

static const char *const section_names[] = {
#define SECTION(name) #name,
#include "cli/analysis/sections.def"
#undef SECTION
	NULL};

struct request {
	size_t row_limit;
	/* A bit for each enum section_id; none means all. */
	uint64_t sections;
	bool as_json, is_strict;
};

static uint64_t parse_sections(char *list)
{
	uint64_t chosen = 0;
	for (char *name, *rest = list; (name = strsep(&rest, ", "));)
		if (*name)
			chosen |= UINT64_C(1) << option_choice(name, section_names);
	return chosen;
}

static struct request parse_options(int argc, char **argv)
{
	static const struct option options[] = {{"rows", required_argument, NULL, 'n'},
						{"all", no_argument, NULL, 'a'},
						{"sections", required_argument, NULL, 's'},
						{"json", no_argument, NULL, 'J'},
						{"strict", no_argument, NULL, 'S'},
						HELP_OPTION,
						{0}};
	struct request request = {.row_limit = DEFAULT_ROWS};
	for (int option; (option = option_next(argc, argv, "n:as:", options, help)) != -1;) {
		if (option == 'n')
			request.row_limit = option_count(optarg);
		else if (option == 'a')
			request.row_limit = SIZE_MAX;
		else if (option == 's')
			request.sections |= parse_sections(optarg);
		else if (option == 'J')
			request.as_json = true;
		else
			request.is_strict = true;
	}
	return request;
}

static void print_report(const struct analysis *analysis, const struct request *request)
{
	struct sheet sheet = {analysis, stdout, .row_limit = request->row_limit};
	if (request->as_json) {
		sheet_member(&sheet, "trace", json_text(analysis->replay->trace->directory));
		sheet_member(&sheet, "duration_ns", json_integer(analysis->duration_ns));
	}
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		void (*print)(struct sheet *, void *) =
			request->as_json ? sections[i]->print_json : sections[i]->print;
		if (print && (!request->sections || request->sections >> i & 1))
			print(&sheet, analysis->pass->states[i]);
	}
	if (request->as_json)
		sheet_json_end(&sheet);
}

int report_main(int argc, char **argv)
{
	struct request request = parse_options(argc, argv);
	struct trace *trace = trace_open(option_directory(argc, argv), NULL);
	if (!trace)
		return EXIT_TROUBLE;
	struct analysis *analysis = analysis_run(trace, NULL, NULL);
	int status = analysis ? EXIT_HOLDS : EXIT_TROUBLE;
	if (analysis) {
		print_report(analysis, &request);
		if (request.is_strict && analysis_has_problem(analysis))
			status = EXIT_DOES_NOT_HOLD;
	}
	analysis_free(analysis);
	trace_close(trace);
	return status;
}
