#include "preload/core/shortage.h"

#include "base/files.h"
#include "preload/base/environment.h"
#include "preload/base/warning.h"
#include "preload/core/home.h"
#include "writer/clock.h"
#include "writer/ledger.h"

#include <errno.h>

static struct ring_loss counted;
static atomic_flag announced = ATOMIC_FLAG_INIT;

/* Any other failure is this process's own, and news to the user. */
static bool is_news(int error)
{
	if (error != ERROR_RESERVE && error != ENOSPC && error != EDQUOT)
		return true;
	if (atomic_flag_test_and_set(&announced))
		return false;
	int loom = home_open_loom();
	struct ledger ledger;
	ledger_open(&ledger, loom, false);
	bool is_first = !ledger.announced;
	ledger.announced = true;
	ledger_close(&ledger);
	file_close(loom);
	return is_first;
}

static void warn(const char *action, int error, const char *outcome)
{
	if (!is_news(error))
		return;
	warning_failure(action, error == ERROR_RESERVE ? environment_trace_path() : home_path(),
			error, outcome);
}

void shortage_warn_of_events(int error)
{
	warn("write to", error, "the program goes on, and events are lost");
}

void shortage_warn_of_ring(int error)
{
	warn("store a ring for", error, "events may be lost, and a kill will lose the newest");
}

void shortage_count(const struct ring_loss *loss)
{
	if (!loss->threads && !counted.threads)
		return;
	int loom = home_open_loom();
	struct ledger ledger;
	if (ledger_open(&ledger, loom, false)) {
		ledger.events += (int64_t)(loss->events - counted.events);
		ledger.calls += (int64_t)(loss->calls - counted.calls);
		ledger.threads += (int64_t)(loss->threads - counted.threads);
		counted = *loss;
		if (!ledger.stream_ns)
			ledger.stream_ns = (int64_t)clock_now();
		home_write_loss(loom, &ledger);
	}
	ledger_close(&ledger);
	file_close(loom);
}

void shortage_begin_without_room(void)
{
	shortage_warn_of_events(ERROR_RESERVE);
	shortage_count(&(struct ring_loss){.threads = 1});
}

void shortage_forget(void)
{
	counted = (struct ring_loss){0};
}
