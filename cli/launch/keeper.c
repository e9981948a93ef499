#include "cli/launch/keeper.h"
#include "cli/replay/symbols/keep.h"
#include "writer/clock.h"
#include "writer/settings.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
	/* The interval is a share of the command's age, between these two. */
	INTERVAL_LEAST_NS = 10000000,
	INTERVAL_MOST_NS = 1000000000,
	/* That share, and the one that copying may take, is one part in so many. */
	TIME_SHARE = 10,
};

static struct {
	const char *directory;
	/* `due_ns` is 0 after a failure, which keeper_finish() will meet and tell. */
	long long start_ns, due_ns;
} keeper;

void keeper_start(const char *directory)
{
	setenv(setting_table[SETTING_KEEP_NAMES].variable, "on", false);
	keeper.directory = directory;
	keeper.start_ns = clock_read(CLOCK_MONOTONIC);
	keeper.due_ns = keeper.start_ns + INTERVAL_LEAST_NS;
}

long long keeper_tend(long long deadline_ns)
{
	long long now_ns = clock_read(CLOCK_MONOTONIC);
	long long share_ns = (now_ns - keeper.start_ns) / TIME_SHARE;
	if (keeper.due_ns && now_ns >= keeper.due_ns) {
		keeper.due_ns = now_ns + MIN(MAX(share_ns, INTERVAL_LEAST_NS), INTERVAL_MOST_NS);
		if (!keep_names(keeper.directory, share_ns, false))
			keeper.due_ns = 0;
	}
	return !keeper.due_ns || (deadline_ns && deadline_ns < keeper.due_ns) ? deadline_ns
									      : keeper.due_ns;
}

void keeper_finish(void)
{
	keep_names(keeper.directory, (clock_read(CLOCK_MONOTONIC) - keeper.start_ns) / TIME_SHARE,
		   true);
}
