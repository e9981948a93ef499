/* ovnitrace check: prints the verdict. */
#include "cli/base/json.h"
#include "cli/base/options.h"
#include "cli/commands/commands.h"
#include "cli/trace/survey.h"
#include "cli/validity/print.h"

static const char help[] =
	"Usage: ovnitrace check [OPTION]... [DIR]\n"
	"Say whether a trace is valid, as 'ovniemu -l' would; if not, where and why.\n\n"
	"      --json    print the verdict, with every problem, as JSON\n"
	"  -q, --quiet   print nothing for a valid trace\n"
	"  -h, --help    print this help\n\n"
	"Exit status: 0 valid, 1 not valid, 2 the trace could not be read.\n";

int check_main(int argc, char **argv)
{
	static const struct option options[] = {{"json", no_argument, NULL, 'j'},
						{"quiet", no_argument, NULL, 'q'},
						HELP_OPTION,
						{0}};
	bool as_json = false, quiet = false;
	for (int option; (option = option_next(argc, argv, "q", options, help)) != -1;)
		*(option == 'j' ? &as_json : &quiet) = true;
	const char *directory = survey_default(option_directory(argc, argv));

	struct verdict verdict;
	int status = EXIT_TROUBLE;
	if (check_trace(directory, &verdict) == 0) {
		status = verdict.problem_count ? EXIT_DOES_NOT_HOLD : EXIT_HOLDS;
		bool prints = !quiet || verdict.problem_count;
		if (prints && as_json)
			json_print(stdout, verdict_to_json(directory, &verdict));
		else if (prints)
			verdict_print(directory, &verdict);
	}
	verdict_free(&verdict);
	return status;
}
