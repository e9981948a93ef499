/* The threads of a process, or its forked workers, whose sharing of the work is judged. Work
 * is CPU time wherever that is known: on a loaded machine, wall time blames the wrong thread. */
#pragma once

#include "cli/analysis/pass.h"

/* Of a thread's life: waiting for others. */
#define FOLLOWER_SHARE 0.5

struct member {
	const struct thread *thread;
	const struct thread_totals *totals;
	/* Its time on a CPU or blocked in I/O, and the part of that while it was alone. */
	int64_t work_ns, alone_work_ns;
	/* What makes threads a pool. The routine of a process is where it was forked. */
	uint64_t routine;
	const char *origin;
	bool is_runtimes, is_judged;
};

struct team {
	struct analysis *analysis;
	const struct process *process;
	struct member *members;
	size_t count;
	int64_t life_ns, run_ns, work_ns;
	double starved;
};

static inline int64_t member_life_ns(const struct member *member)
{
	return member->thread->end_ns - member->thread->start_ns;
}

static inline double member_waiting_share(const struct member *member)
{
	return share_of(member->totals->totals.ns[ACTIVITY_WAIT], member_life_ns(member));
}

/* Its load is whatever its clients send. */
static inline bool member_is_event_loop(const struct member *member)
{
	enum { EVENT_LOOP_POLLS = 10 };
	return member->totals->polls >= EVENT_LOOP_POLLS;
}

static inline int compare_pools(const struct member *a, const struct member *b)
{
	return COMPARE(a->routine, b->routine) ?: strcmp(a->origin, b->origin);
}

/* balance.c */
bool team_cost_matters(const struct team *team, int64_t cost_ns);
/* The balance of a brief child, such as a compiler's linker, is only a note. */
enum urgency team_urgency(const struct team *team);
/* Names the longest wait of the others, and returns its place. */
const struct place *team_add_waiter(const struct team *team, struct finding *finding,
				    const struct member *culprit);

/* pools.c. The first reorders the members. */
void team_judge_pools(struct team *team);
/* For threads of any routine that hand the work to each other. */
void team_find_turns(struct team *team);
