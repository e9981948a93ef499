/* What each thread was doing when its stream stopped, and who waits for whom. */
#pragma once

#include "cli/analysis/endings.h"
#include "cli/analysis/pass.h"

struct stopped_thread {
	const struct thread *thread;
	/* Its unfinished call. If it was in none, `in_call` is false and this is its last,
	 * or with no call the place where a fatal signal found it. */
	struct site site;
	bool in_call, is_timed;
	enum activity activity;
	int64_t since_ns;
	/* The lock, condition or file; 0 and NULL if none. */
	uint64_t address;
	const struct file *file;
	/* Of an MPI send or receive; -1 if unknown. */
	int peer, tag;
	/* The holder of that lock; or, with no tid, the thread being joined. */
	struct holder blocker;
	bool is_deadlocked;
	/* For the search for cycles. */
	size_t visit;
};

/* A zeroed struct is empty. */
struct wait_graph {
	/* By thread index. */
	struct table threads;
	/* One member of each deadlock; wait_graph_next() leads round it. */
	const struct stopped_thread **deadlocks;
	size_t deadlock_count;
};

/* Takes the unfinished calls. */
void wait_graph_add(struct wait_graph *graph, const struct call *call, enum activity activity);
void wait_graph_thread_end(struct wait_graph *graph, const struct thread *thread,
			   const struct live_thread *live);
void wait_graph_set_holder(struct wait_graph *graph, const struct thread *thread, int64_t since_ns,
			   const struct holder *holder);
/* Finds the deadlocks. */
void wait_graph_finish(struct wait_graph *graph);
void wait_graph_free(struct wait_graph *graph);

/* That of the blocker; NULL if there is none. */
struct stopped_thread *wait_graph_next(const struct wait_graph *graph,
				       const struct stopped_thread *stopped);

static inline enum call_effect stopped_effect(const struct stopped_thread *stopped)
{
	return stopped->in_call ? stopped->site.effect : EFFECT_NONE;
}

static inline int64_t stopped_wait_ns(const struct stopped_thread *stopped)
{
	return stopped->thread->end_ns - stopped->since_ns;
}
