/* The library's side of ovnitrace.h. */
#include "preload/base/environment.h"
#include "preload/core/emit.h"
#include "preload/core/guard.h"
#include "preload/core/registry.h"
#include "preload/core/window.h"
#include "preload/injection/injection.h"
#include "writer/clock.h"

struct change {
	enum phase_change change;
	const char *name;
};

static void record_change(struct thread *self, void *argument)
{
	const struct change *change = argument;
	if (change->change == PHASE_PAUSE || change->change == PHASE_RESUME) {
		bool pauses = change->change == PHASE_PAUSE;
		int before = pauses ? atomic_fetch_or(&process->pauses, PAUSED_BY_PROGRAM)
				    : atomic_fetch_and(&process->pauses, ~PAUSED_BY_PROGRAM);
		if (!!(before & PAUSED_BY_PROGRAM) == pauses)
			return;
		/* With no limit, a thread's next call works both out again. */
		FOR_EACH_THREAD (thread)
			thread->appender.limit = thread->quick_limit = 0;
	}
	if (settings.injects)
		injection_change_phase(self, change->change, change->name);
	struct field_list fields = {0};
	field_list_add(&fields, FIELD_CAUSE, change->change);
	field_list_add_text(&fields, FIELD_NAME, change->name, UP_TO_NUL);
	emit_record(self, RECORD_PHASE, &fields, clock_now());
}

__attribute__((visibility("default"))) void ovnitrace_phase(int change, const char *name);

void ovnitrace_phase(int change, const char *name)
{
	if (change < PHASE_MARK || change > PHASE_RESUME ||
	    (change < PHASE_PAUSE && window_is_idle()))
		return;
	struct thread *thread = settings.paused ? thread_find(true) : thread_current();
	struct change request = {change, name};
	if (thread && change < PHASE_PAUSE && thread->appender.has_sequences && !settings.injects)
		record_change(thread, &request);
	else if (thread)
		guard_run(thread, record_change, &request);
}
