/* What the sections share during the pass. */
#pragma once

#include "cli/analysis/path/stretch.h"
#include "cli/analysis/section.h"
#include "cli/analysis/selection.h"
#include "cli/analysis/thresholds.h"
#include "cli/base/table.h"

enum { HISTORY_SIZE = 16, RETIRED_LIMIT = 256 };

/* Stands for any lock of a runtime whose waiters each sleep on something of their own. */
#define LOCK_WITHOUT_ADDRESS UINT64_C(1)

struct past_call {
	int64_t start_ns, end_ns;
	struct site site;
	const struct file *file;
	/* Of the lock that it took or released; else 0. */
	uint64_t lock;
	enum call_effect effect;
};

struct past_sample {
	int64_t clock_ns, user_ns;
	struct site site;
};

/* The lines that explain how a thread shared the work. */
struct thread_lines {
	/* Its longest stretch alone between two calls; no call at its start or end. */
	int64_t stretch_ns;
	struct site stretch_from, stretch_to;
	/* Where it spent most of its waits for other threads. */
	struct site wait;
	int64_t wait_lead_ns;
};

/* Kept until shortly after the thread's end: a waiter may yet ask what it did. */
struct live_thread {
	/* A ring of its outermost calls; just `first_slot` while it has no sibling, and
	 * has held no lock that was waited for. */
	struct past_call *history, *last, first_slot;
	uint64_t history_count, history_mask;
	bool is_holder;
	/* Its latest long stretch between two calls. */
	struct past_call before_stretch;
	int64_t stretch_end_ns;
	/* A ring of HISTORY_SIZE samples outside calls; NULL before the first. */
	struct past_sample *samples;
	size_t sample_count;
	/* The outermost open call; NULL if none. */
	const char *open_name;
	int64_t open_ns;
	enum call_effect open_effect;
	int depth, blocking_depth;
	/* Its time alone, at or before the end of `last`. */
	int64_t alone_mark_ns;
	/* Likewise at the start of its outermost call, and of its latest. */
	int64_t alone_at_open_ns, alone_at_call_ns;
	struct thread_lines lines;
	/* Cooling, paused or warming: now, and since when; and for how long since a call last
	 * began or ended. */
	bool is_stopped;
	int64_t stop_ns, stopped_ns;
	/* The pipe or socket last used, and whether for writing, unless it waited since. */
	uint64_t channel;
	/* Calls in a row that found nothing to do. */
	uint64_t fruitless_count;
	struct stretch stretch;
};

struct thread_totals {
	struct totals totals;
	/* While no other thread of its process was out of a blocking call. */
	int64_t alone_ns;
	/* In gaps of its stream, and the end of the last. */
	int64_t lost_ns, lost_until_ns;
	/* In OpenMP's waits, which may keep a CPU busy. */
	int64_t spinning_ns;
	/* Of its computing, calls and sleeps: the part on the critical path; and the part of that
	 * in calls such as wakes. */
	int64_t path_ns, path_call_ns;
	/* Waits for other threads, the waits of others that it ended, and polls; up to UINT16_MAX.
	 */
	uint16_t handoffs, wakes, polls;
	/* Of a first thread: how often its process gave data to a waiting child of its parent. */
	uint16_t sibling_wakes;
	struct live_thread *live;
	/* NULL if its life was too short to matter. */
	struct thread_lines *lines;
};

struct process_totals {
	size_t thread_count, run;
	/* Threads out of blocking calls. When there is one, the XOR is its index. */
	size_t active_count, active_xor;
	int64_t changed_ns;
	/* The length of the latest time in which there was none. */
	int64_t rest_ns;
	/* Sums over its ended threads. */
	int64_t cpu_ns, ready_ns, busy_ns;
	bool has_cpu_time;
	/* On the critical path; and the part of that in sleeps that its busy threads outlasted. */
	int64_t path_ns, path_sleep_ns, busy_until_ns;
	/* The cost of its largest hot lock. */
	int64_t hot_lock_ns;
	/* The kernel's count of bytes, less those of traced calls. */
	int64_t unexplained_read, unexplained_written;
	/* Under a filter; see selection.h. */
	bool is_shown, shows_end;
};

struct listener {
	const struct replay_hooks *hooks;
	void *context;
};

struct pass {
	void *states[SECTION_COUNT];
	/* Sets of sections: those that run, have finished, have each of two hooks, and
	 * want a call with these topics. */
	unsigned running, finished, follow_working, follow_enclosing, takers[TOPICS_LIMIT];
	enum section_id finishing;
	/* NULL without a filter. A partial one selects more finely than by process. */
	struct selection *selection;
	bool is_partial;
	struct listener listeners[SECTION_COUNT + 1];
	/* Those before `first_call_listener` have no hook on calls. */
	size_t listener_count, first_call_listener;
	/* By the replay's indexes. */
	struct thread_totals *threads;
	struct process_totals *processes;
	size_t thread_count, process_count;
	size_t live_count, history_count;
	/* The indexes, plus one, of the threads that ended last. */
	size_t retired[RETIRED_LIMIT], retired_count;
	/* For each call id, the enum activity that its start suggests. */
	unsigned char expected[CALL_ID_LIMIT];
	/* A clock less this is the time into the runs; and the sum of those. */
	int64_t origin_ns, runs_ns;
	/* The sum of that of the processes. */
	int64_t busy_ns;
	/* The cost of the largest hot lock that processes share. */
	int64_t shared_hot_lock_ns;
	/* The most CPU time that may lie in gaps and in waits that spin. */
	int64_t doubtful_cpu_ns;
	/* Some process paused its tracing, and may have made any call meanwhile. */
	bool has_pause;
	/* For process_names.c; made on first use. */
	uint32_t *word_counts;
};

static inline struct thread_totals *totals_of_thread(const struct analysis *analysis,
						     const struct thread *thread)
{
	return &analysis->pass->threads[thread->index];
}

static inline struct process_totals *totals_of_process(const struct analysis *analysis,
						       const struct process *process)
{
	return &analysis->pass->processes[process->index];
}

/* Neither waiting for work, nor asleep, nor in a gap. */
static inline int64_t thread_busy_ns(const struct analysis *analysis, const struct thread *thread)
{
	const struct thread_totals *totals = totals_of_thread(analysis, thread);
	return thread->end_ns - thread->start_ns - totals->totals.ns[ACTIVITY_WAIT] -
	       totals->totals.ns[ACTIVITY_SLEEP] - totals->lost_ns;
}

static inline int64_t thread_between_calls_ns(const struct analysis *analysis,
					      const struct thread *thread)
{
	const struct thread_totals *totals = totals_of_thread(analysis, thread);
	int64_t ns = thread->end_ns - thread->start_ns - totals->lost_ns - thread->flush_ns;
	for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
		ns -= totals->totals.ns[activity];
	return ns;
}

/* The least part of that in which it wanted no CPU: it was blocked in a raw system call, a
 * lock inside libc or a page fault. 0 or less if there is none, or it is unknown. */
static inline int64_t thread_unseen_ns(const struct analysis *analysis, const struct thread *thread)
{
	if (thread->cpu_ns < 0 || thread->ready_ns < 0)
		return 0;
	return thread_between_calls_ns(analysis, thread) - thread->cpu_ns - thread->ready_ns;
}

static inline bool takes_or_releases_lock(enum call_effect effect)
{
	return effect == EFFECT_LOCK || effect == EFFECT_READ_LOCK || effect == EFFECT_TRY_LOCK ||
	       effect == EFFECT_UNLOCK;
}

/* A hot lock also leaves threads idle, and is the better explanation. */
static inline bool hot_lock_explains(const struct process_totals *process, int64_t cost_ns)
{
	return process->hot_lock_ns >= cost_ns / 2;
}

/* activity.c */
void activity_begin(struct analysis *analysis);
void activity_thread_begin(struct analysis *analysis, const struct thread *thread);
void activity_thread_end(struct analysis *analysis, const struct thread *thread);
void activity_gap(struct analysis *analysis, const struct thread *thread, int64_t end_ns);
void activity_stop_begin(struct analysis *analysis, const struct stay *stay);
void activity_stop_end(struct analysis *analysis, const struct stay *stay);
void activity_call_begin(void *context, const struct call *call);
enum activity activity_call_end(struct analysis *analysis, const struct call *call);
void activity_release(struct analysis *analysis);

/* analysis.c: tells the sections, if the thread is selected. */
void pass_change_working(struct analysis *analysis, const struct thread *thread, int64_t clock_ns,
			 int change);
void pass_begin_enclosing(const struct pass *pass, const struct call *call);

/* path/follow.c: for a quick transfer that stretch_add_again() has refused. */
void path_add_quick_call(struct analysis *analysis, const struct call *call);

/* runs.c */
void runs_thread_begin(struct analysis *analysis, const struct thread *thread);
void runs_note(struct analysis *analysis);
/* The length of the run that the process belongs to; under a filter, of what is
 * selected, but at least the life of the process. */
int64_t process_run_ns(const struct analysis *analysis, const struct process *process);
