/* What questions ask about the past: how long each phase lasted, and when tracing
 * was paused or lost events. The pass feeds it. */
#pragma once

#include "cli/replay/filter.h"

phase_hook history_note_phase_begin, history_note_phase_end;
void history_note_loss(const struct process *process);
/* Before another pass. */
void history_clear(void);

/* From the first start of a matching phase to the last end; false if there is none. */
bool history_phase_span(struct filter *filter, struct time_span *span);
bool history_paused_during(const struct process *process, struct time_span span);
/* Whether it has paused tracing or lost events so far. */
bool history_may_lack_calls(const struct process *process);
