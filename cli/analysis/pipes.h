/* Processes that wait to write to a pipe, and the readers that hold them back. */
#pragma once

#include "cli/analysis/pass.h"

struct pipes *pipes_open(void);
void pipes_close(struct pipes *pipes);

/* Takes the calls on files. Quick transfers may be left out. */
void pipes_add(struct analysis *analysis, const struct call *call, enum activity activity);

/* The rest is for after the pass. */
bool pipes_hold_back(const struct analysis *analysis, const struct process *process);
/* A lock whose holder sat in such a write is not the cause of its waits. Adds the
 * finding that is, and returns true, if the lock is one of those. */
bool pipes_explain_lock(struct analysis *analysis, const struct lock_totals *lock);
/* Adds a note on each other process that is held back by a traced one. */
void pipes_note(struct analysis *analysis);
