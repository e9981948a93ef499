/* Waits for locks, gathered by lock: who waited, who held it, and what the
 * holder did meanwhile. Memory stays bounded whatever the number of locks. */
#pragma once

#include "cli/report/pass.h"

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

/* The lock's symbol, or NULL if it has none. */
const char *lock_symbol(const struct site *site, uint64_t address);
