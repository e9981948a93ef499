/* What questions ask about the past: which phase it was, when tracing was
 * paused, and who started and awaited a thread or process. The pass feeds it. */
#pragma once

#include "cli/replay/filter.h"

/* A call that made a thread or process. */
struct origin {
	struct thread *thread;
	struct site site;
	int64_t clock_ns;
	struct moment moment;
	/* Of a process: a traced call waited for it, or sent it a signal. */
	bool reaped, signalled;
	/* An earlier one with the same pid or handle. */
	struct origin *previous;
};

phase_hook history_note_phase_begin, history_note_phase_end;
void history_note_call(const struct call *call);
void history_note_loss(const struct process *process);
/* Before another pass. Origins end with it. */
void history_clear(void);

/* From the first start of a matching phase to the last end; false if there is none. */
bool history_phase_span(struct filter *filter, struct time_span *span);
bool history_paused_during(const struct process *process, struct time_span span);
/* Whether it has paused tracing or lost events so far. */
bool history_may_lack_calls(const struct process *process);

/* NULL if no traced call is known to have made it. */
const struct origin *history_origin_of_thread(const struct thread *thread);
const struct origin *history_origin_of_process(const struct process *process);
const struct origin *history_origin_of_pid(const struct process *parent, int pid);
