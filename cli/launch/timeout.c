#include "cli/launch/timeout.h"
#include "cli/analysis/analysis.h"
#include "cli/base/message.h"
#include "cli/base/units.h"
#include "cli/launch/timeout_family.h"
#include "cli/launch/timeout_stacks.h"
#include "cli/replay/symbols/search.h"

#include <sys/wait.h>

static struct family family;
/* struct stuck_process, by pid. */
static struct table killed;

void timeout_prepare(void)
{
	family_begin(&family);
}

const struct table *timeout_end_command(pid_t command, int64_t timeout_ns)
{
	family_stop(&family, command);
	TABLE_FOR_EACH (entry, &family.members)
		*table_slot(&killed, entry->number) = stuck_process_read((pid_t)entry->number);
	family_kill(&family);
	while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
		;
	notice(NULL, "timed out after %s; the command and its descendants were killed",
	       human_duration(timeout_ns).text);
	return &killed;
}

void timeout_explain(const char *directory)
{
	search_add_store(directory);
	fputs("\nStacks\n", stderr);
	TABLE_FOR_EACH (entry, &killed)
		stuck_process_print(entry->value, stderr);
	fputc('\n', stderr);
	/* Last, since a log is read from its end, and this names any deadlock. */
	struct trace *trace = trace_open(directory, NULL);
	struct analysis *analysis = trace ? analysis_run(trace, NULL, NULL, NULL) : NULL;
	if (analysis) {
		analysis_print_hangs(analysis, stderr);
		analysis_free(analysis);
	}
	if (trace)
		trace_close(trace);
}
