/* ovnitrace mark: starts a named phase from a traced script. The command is
 * then itself traced, and the library that is preloaded into it writes the record. */
#include "cli/base/options.h"
#include "cli/commands/commands.h"
#include "writer/format/record.h"

__attribute__((weak)) void ovnitrace_phase(int change, const char *name);

static const char help[] =
	"Usage: ovnitrace mark NAME\n"
	"In a traced script, start the phase NAME, which lasts until the next mark.\n"
	"Outside a trace it does nothing. 'ovnitrace expect --phase NAME' narrows to it.\n";

int mark_main(int argc, char **argv)
{
	static const struct option options[] = {HELP_OPTION, {0}};
	option_next(argc, argv, "", options, help);
	if (optind == argc || !*argv[optind])
		usage_error("the phase needs a name");
	if (argc - optind > 1)
		usage_error("unexpected argument '%s'; quote a name that has spaces",
			    argv[optind + 1]);
	if (ovnitrace_phase)
		ovnitrace_phase(PHASE_MARK, argv[optind]);
	return EXIT_HOLDS;
}
