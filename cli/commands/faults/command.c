#include "cli/base/memory.h"
#include "cli/base/options.h"
#include "cli/base/units.h"
#include "cli/commands/commands.h"
#include "cli/commands/faults/results.h"
#include "cli/evidence/verdict.h"
#include "cli/launch/rules.h"

#include <stdio.h>

static const char help[] =
	"Usage: ovnitrace faults [OPTION]... [--] COMMAND [ARGUMENT]...\n"
	"Makes each place in COMMAND fail in turn, and says which errors it drops or dies of.\n"
	"COMMAND runs many times, with all its real effects: give it files that you can lose.\n"
	"\n"
	"      --setup CMD     restore the state before each run\n"
	"      --check CMD     judge the state after each run; if it fails, the row is corrupt\n"
	"      --kill          kill the program after each call that changes a file, instead\n"
	"      --calls LIST    only these calls: write,fsync or +mem (default: default,-close)\n"
	"      --path GLOB     only calls on such a file: '*.db'\n"
	"      --timeout TIME  a longer run is a hang (default: ten times the first, at least 5s)\n"
	"      --max-runs N    try no more than N faults (default: 1000)\n"
	"      --tap           print TAP\n"
	"      --junit         print JUnit XML\n"
	"      --json          print JSON\n"
	"  -h, --help          show this help\n"
	"\n"
	"Exits with 1 if a row is crash, hang, corrupt or ignored; else with 2 if some were not "
	"tried.\n";

enum { DEFAULT_RUN_LIMIT = 1000 };

/* Hardly a program looks at what close() returns, and hardly a file system fails there. */
#define DEFAULT_CALLS "default,-close"

enum { SETUP = 256, CHECK, KILL, CALLS, PATH, TIMEOUT, MAX_RUNS, FORMAT };

static const struct option options[] = {
	{"setup", required_argument, NULL, SETUP},
	{"check", required_argument, NULL, CHECK},
	{"kill", no_argument, NULL, KILL},
	{"calls", required_argument, NULL, CALLS},
	{"path", required_argument, NULL, PATH},
	{"timeout", required_argument, NULL, TIMEOUT},
	{"max-runs", required_argument, NULL, MAX_RUNS},
	{"tap", no_argument, NULL, FORMAT + RESULTS_TAP},
	{"junit", no_argument, NULL, FORMAT + RESULTS_JUNIT},
	{"json", no_argument, NULL, FORMAT + RESULTS_JSON},
	HELP_OPTION,
	{0},
};

/* In a rule, a semicolon would end the list. */
static char *calls_for_rule(const char *list)
{
	list += strspn(list, " \t");
	char *calls =
		format_string("%s%s", *list == '+' || *list == '-' ? DEFAULT_CALLS "," : "", list);
	for (char *at = calls; (at = strpbrk(at, ";\n"));)
		*at = ',';
	char *rule = format_string("%s:survey", calls);
	rules_check("--calls", rule);
	free(rule);
	return calls;
}

static char *selector_for_rule(const char *glob)
{
	char *selector = allocate(sizeof ":path=" + 2 * strlen(glob));
	for (char *to = stpcpy(selector, ":path="); *glob; *to++ = *glob++)
		if (strchr(":;\n", *glob))
			*to++ = '\\';
	return selector;
}

static void take_option(struct sweep *sweep, int option)
{
	if (option != KILL && !optarg[strspn(optarg, " \t")])
		usage_error("--%s has an empty value", options[option - SETUP].name);
	if (option == SETUP)
		sweep->plan.setup = optarg;
	else if (option == CHECK)
		sweep->plan.check = optarg;
	else if (option == KILL)
		sweep->kills = true;
	else if (option == CALLS)
		sweep->calls = calls_for_rule(optarg);
	else if (option == PATH && *sweep->selectors)
		usage_error("--path is given twice; join the patterns as '{A,B}'");
	else if (option == PATH)
		sweep->selectors = selector_for_rule(optarg);
	else if (option == TIMEOUT)
		sweep->plan.limit_ns = option_duration_ns(optarg);
	else if (!(sweep->run_limit = option_count(optarg)))
		usage_error("--max-runs must be at least 1");
}

int faults_main(int argc, char **argv)
{
	static struct sweep sweep = {
		.calls = DEFAULT_CALLS, .selectors = "", .run_limit = DEFAULT_RUN_LIMIT};
	enum results_format format = RESULTS_TEXT;
	for (int option; (option = option_next(argc, argv, "+", options, help)) != -1;) {
		if (option >= FORMAT)
			format = option - FORMAT;
		else
			take_option(&sweep, option);
	}
	if (optind == argc)
		usage_error("no command to run");
	if (sweep.kills && !sweep.plan.check)
		usage_error("--kill needs --check, which alone can tell what a kill has damaged");
	sweep.plan.command = argv + optind;
	sweep_run(&sweep);

	sweep_print(&sweep, format);
	fflush(stdout);
	for (size_t i = 0; i < sweep.doubts.count; i++)
		fail(argv[optind], "%s", sweep.doubts.items[i]);
	size_t totals[VERDICT_COUNT] = {[VERDICT_FAILS] = sweep.fault_count &&
							  fault_is_bad(sweep.faults[0].outcome),
					[VERDICT_UNDECIDED] = sweep.doubts.count};
	return verdicts_exit_status(totals);
}
