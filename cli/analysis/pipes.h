/* Processes that wait to write to a pipe, and the readers that hold them back. */
#pragma once

#include "cli/analysis/pass.h"

/* These are for after the pass. */
bool pipes_hold_back(const struct analysis *analysis, const struct process *process);
/* A lock whose holder sat in such a write is not the cause of its waits. Adds the
 * finding that is, and returns true, if the lock is one of those. */
bool pipes_explain_lock(struct analysis *analysis, const struct lock_totals *lock);
