#include "cli/run/timeout.h"
#include "cli/memory.h"
#include "cli/report/analysis.h"
#include "cli/run/timeout_family.h"
#include "cli/run/timeout_stacks.h"
#include "cli/units.h"

#include <sys/wait.h>

static struct family family;
static struct stuck_process **processes;
static size_t process_count;

void timeout_prepare(void)
{
	family_begin(&family);
}

void timeout_end_command(pid_t command, int64_t timeout_ns)
{
	family_stop(&family, command);
	TABLE_FOR_EACH (entry, &family.members)
		ARRAY_APPEND(processes, process_count, stuck_process_read((pid_t)entry->number));
	family_kill(&family);
	while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
		;
	notice(NULL, "timed out after %s; the command and its descendants were killed",
	       human_duration(timeout_ns).text);
}

void timeout_explain(const char *directory)
{
	fputs("\nStacks\n", stderr);
	for (size_t i = 0; i < process_count; i++)
		stuck_process_print(processes[i], stderr);
	/* Last, since a log is read from its end, and this names any deadlock. */
	struct trace *trace = trace_open(directory, NULL);
	struct analysis *analysis = trace ? analysis_run(trace, NULL, NULL) : NULL;
	if (analysis) {
		analysis_print_hangs(analysis, stderr);
		analysis_free(analysis);
	}
	if (trace)
		trace_close(trace);
}
