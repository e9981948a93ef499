/* Waits for locks, gathered by lock: who waited, who held it, and what the
 * holder did meanwhile. Memory stays bounded whatever the number of locks. */
#pragma once

#include "cli/analysis/pass.h"

/* A zeroed struct is empty. */
struct contention {
	/* Both hold struct lock_totals: by process and address, and by process and name. */
	struct table locks, named;
};

/* Takes a call whose activity is ACTIVITY_LOCK. */
void contention_add(struct contention *contention, const struct analysis *analysis,
		    const struct call *call);
/* Moves every lock to `named`. */
void contention_finish(struct contention *contention);
void contention_free(struct contention *contention);

/* A new string: the variable at `address`, or where in a file it lies. NULL if it
 * is on the heap or a stack. */
char *variable_name(const struct site *site, uint64_t address);
