/* The sorts of locks. Runtimes build theirs from futexes, semaphores, conditions and even
 * polls, and only the callers of such a wait tell it from a wait for work. */
#pragma once

#include "cli/base/table.h"

#include <stdbool.h>

struct call;

enum lock_identity {
	LOCK_IS_ADDRESS,
	LOCK_IS_FILE,
	/* Each thread sleeps on something of its own, so locks differ only by where they are taken.
	 */
	LOCK_IS_SITE,
	/* Likewise, for all the processes of a server. */
	LOCK_IS_SERVER_SITE,
	/* The process has one. */
	LOCK_IS_INTERPRETER,
};

struct lock_kind {
	/* "a Java monitor"; NULL for a lock that is a plain variable or file. */
	const char *name;
	enum lock_identity identity;
	/* The same callers also wait for work, so only its use can show a lock. */
	bool is_doubtful;
	/* Its holder may wait for work on behalf of the others, as in a pool that shares a queue.
	 */
	bool may_guard_queue;
};

extern const struct lock_kind libc_lock, file_lock, semaphore_lock, binary_semaphore, java_monitor,
	python_semaphore;

/* Of a call that waited or polled: NULL if its callers are no lock's. `cache` is zeroed at
 * first, and cleared with table_clear(…, NULL). */
const struct lock_kind *lock_kind_of_wait(struct table *cache, const struct call *call);
