/* Where each thread stood when its stream stopped, and who waits for whom. */
#pragma once

#include "cli/analysis/endings.h"
#include "cli/analysis/pass.h"

struct stand {
	const struct thread *thread;
	/* Its unfinished call. If it was in none, `in_call` is false and this is its last,
	 * or with no call the place where a fatal signal found it. */
	struct site site;
	bool in_call, is_timed;
	enum call_effect effect;
	enum activity activity;
	int64_t since_ns;
	/* The lock, condition or file; 0 and NULL if none. */
	uint64_t address;
	const struct file *file;
	/* Of an MPI send or receive; -1 if unknown. */
	int peer, tag;
	/* The holder of that lock, or the thread being joined; 0 and NULL if unknown. */
	int blocker_tid;
	const struct thread *blocker;
	/* The blocker released the lock, and nothing says who took it next. */
	bool blocker_is_guess;
	/* Where the blocker took the lock, if that was recorded. */
	struct site taken_at;
	bool is_deadlocked;
	/* For the search for cycles. */
	size_t visit;
};

enum { OWNER_SLOTS = 4096 };

/* The latest news of a lock. */
struct owner {
	const struct image *image;
	uint64_t address;
	int64_t clock_ns;
	int tid;
	bool has_released;
	struct site taken_at;
};

/* A zeroed struct is empty. */
struct standstill {
	/* By thread index. */
	struct table stands;
	/* One member of each deadlock; standstill_next() leads round it. */
	const struct stand **deadlocks;
	size_t deadlock_count;
	/* A cache: without news of a lock, the holder at the start of a wait counts. */
	struct owner owners[OWNER_SLOTS];
};

/* Takes the calls that are unfinished, or that take or release a lock. */
void standstill_add(struct standstill *standstill, const struct call *call, enum activity activity);
void standstill_thread_end(struct standstill *standstill, const struct thread *thread,
			   const struct live_thread *live);
/* Finds each stand's blocker, and the deadlocks. */
void standstill_finish(struct standstill *standstill);
void standstill_free(struct standstill *standstill);

/* That of the blocker; NULL if there is none. */
struct stand *standstill_next(const struct standstill *standstill, const struct stand *stand);
/* Whether only another thread can end the wait. */
bool stand_is_untimed(const struct stand *stand);

static inline int64_t stand_ns(const struct stand *stand)
{
	return stand->thread->end_ns - stand->since_ns;
}
