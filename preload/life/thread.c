#include "preload/life/thread.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/environment.h"
#include "preload/base/sequences.h"
#include "preload/base/warning.h"
#include "preload/core/drain.h"
#include "preload/core/emit.h"
#include "preload/core/guard.h"
#include "preload/core/home.h"
#include "preload/core/registry.h"
#include "preload/core/rings.h"
#include "preload/features/cpus.h"
#include "preload/features/samples.h"
#include "preload/features/usage.h"
#include "preload/life/process.h"
#include "preload/life/sandbox.h"
#include "preload/life/thread_key.h"
#include "preload/life/windows.h"
#include "preload/stacks/describe.h"
#include "preload/stacks/libunwind.h"
#include "writer/clock.h"

#include <errno.h>
#include <limits.h>

static void emit_start(struct thread *thread, uint64_t now_ns)
{
	struct ring *ring = thread->appender.ring;
	uint8_t *first = ring_at(ring, state_head(ring->state));
	uint8_t *to = closing_put_start(first, home_origin_ns(), now_ns,
					thread->creator_tid ? thread->creator_tid : -1,
					(uintptr_t)thread->routine);
	ring->state = state_advanced(ring->state, to - first);
}

/* Under the registry's lock, so that whoever ends the process finds the ring
 * either unused or with a thread that has begun. */
static void open_ring(struct thread *thread, void *unused)
{
	(void)unused;
	struct appender *appender = &thread->appender;
	lock_take_between_execs(&process->registry_lock);
	if (thread->next_ring)
		appender->ring = thread->next_ring;
	thread->next_ring = NULL;
	bool may_begin = process->state <= PROCESS_RUNNING;
	thread->window_serial = 0;
	if (may_begin && process->pauses & PAUSED_FROM_OUTSIDE) {
		appender->ring = appender->ring ?: rings_closed();
		thread->earlier_start_ns = 0;
		thread->state = THREAD_LIVE;
		may_begin = false;
	}
	if (may_begin && (!appender->ring || appender->ring == rings_closed() ||
			  thread->ring_generation != rings_generation())) {
		struct ring *ring = rings_add(thread);
		appender->cold_head = FIRST_COLD_HEAD;
		appender->ring = settings.paused ? rings_replace(appender->ring, ring) : ring;
		thread->ring_generation = rings_generation();
	}
	if (may_begin && appender->ring == rings_closed()) {
		thread->window_serial = process->window_serial;
	} else if (may_begin && appender->ring) {
		thread->window_serial = process->window_serial;
		uint64_t now_ns = thread->earlier_start_ns ? thread->earlier_start_ns : clock_now();
		thread->earlier_start_ns = 0;
		ring_reset(appender->ring, settings.ring_capacity, thread->tid, now_ns);
		appender->ring->dropped = thread->inherited_loss;
		thread->inherited_loss = (struct ring_loss){0};
		emit_start(thread, now_ns);
		appender->ring->status = RING_IN_USE;
		append_allow(appender);
		thread->state = THREAD_LIVE;
		guard_greet_auditor(thread);
	}
	lock_release(&process->registry_lock);
}

void thread_mark_unattended(struct thread *thread)
{
	process->unattended_count += !thread->unattended;
	thread->unattended = true;
}

static void give_up_sequences(struct thread *thread, void *unused)
{
	(void)unused;
	if (sequences_unregister())
		thread->appender.has_sequences = false;
}

void thread_give_up_sequences(void)
{
	struct thread *thread = thread_current();
	if (thread)
		guard_run(thread, give_up_sequences, NULL);
	else if (!this_thread.in_vfork)
		sequences_unregister();
}

/* As it begins, only a thread of libc's that we started is known to be outside malloc. */
static bool may_allocate(const struct thread *thread)
{
	return thread->routine && this_thread.thread == thread;
}

struct description {
	guarded_work *describe;
	void *argument;
};

static void describe_and_place(struct thread *thread, void *argument)
{
	const struct description *description = argument;
	if (this_thread.thread == thread && !thread_key_arm(may_allocate(thread)))
		thread_mark_unattended(thread);
	description->describe(thread, description->argument);
	if (!(process->pauses & PAUSED_FROM_OUTSIDE))
		cpus_begin(thread);
	samples_begin(thread);
}

static void begin(struct thread *thread, bool shares_storage, guarded_work *describe,
		  void *argument)
{
	thread->tid = (int)SYSTEM(gettid);
	thread->destructor_rounds = thread->stdio_calls = 0;
	thread->drain_error = 0;
	thread->lingering_signals = 0;
	thread->cpus.watched = thread->cpus.has_begun = false;
	thread->mpi = (struct thread_mpi){0};
	if (settings.injects)
		thread->injection = (struct thread_injection){0};
	thread->libunwind_ready = false;
	if (settings.flight)
		memset(thread->flight_stacks, 0, sizeof thread->flight_stacks);
	thread->appender.busy_frame = thread->appender.limit = 0;
	thread->appender.has_sequences = !shares_storage && sequences_begin();
	if (shares_storage || this_thread.ended)
		thread_mark_unattended(thread);
	guard_run_blocked(thread, open_ring, NULL);
	if (thread->state != THREAD_LIVE) {
		registry_return(thread, false);
		return;
	}
	if (!shares_storage) {
		this_thread.thread = thread;
		this_thread.tid = thread->tid;
	}
	guard_run_blocked(thread, describe_and_place, &(struct description){describe, argument});
}

void thread_begin_first(struct thread *thread, guarded_work *describe, void *argument)
{
	begin(thread, false, describe, argument);
}

bool thread_begin_again(struct thread *thread, uint64_t start_ns)
{
	if (settings.flight)
		memset(thread->flight_stacks, 0, sizeof thread->flight_stacks);
	thread->earlier_start_ns = start_ns;
	thread->drain_error = thread->creator_tid = 0;
	open_ring(thread, NULL);
	return thread->appender.ring->status == RING_IN_USE;
}

static void describe_new(struct thread *thread, void *unused)
{
	(void)unused;
	describe_thread(thread);
	if (may_allocate(thread))
		libunwind_prepare_thread(thread);
}

void thread_begin(struct thread *thread, bool shares_storage)
{
	uint64_t mask = guard_block_signals();
	/* A signal handler may have made the thread's first call already. */
	if ((!shares_storage && this_thread.thread) || sandbox_forbids_tracing())
		registry_return(thread, false);
	else
		begin(thread, shares_storage, describe_new, NULL);
	guard_restore_signals(mask);
}

static void finish(struct thread *thread)
{
	struct ring *ring = thread->appender.ring;
	thread->appender.limit = 0;
	uint64_t now_ns = clock_now();
	ring->end_ns = now_ns > ring->last_clock_ns ? now_ns : ring->last_clock_ns;
	if (!settings.flight)
		drain_seal_ended(thread);
}

/* If the thread has vanished without a word, makes it the caller's to end. */
static bool take_if_vanished(struct thread *thread)
{
	int tid = thread->tid;
	if (thread->state != THREAD_LIVE || !thread->unattended ||
	    SYSTEM(tgkill, process->pid, tid, 0) != -ESRCH)
		return false;
	/* It may just have ended by itself, and left its place to another. */
	lock_take(&process->registry_lock, LOCK_FOREVER);
	bool is_same = thread->state == THREAD_LIVE && thread->tid == tid;
	if (is_same)
		thread->state = THREAD_STRANDED;
	lock_release(&process->registry_lock);
	return is_same;
}

static void sweep(struct thread *self, void *unused)
{
	(void)unused;
	FOR_EACH_THREAD (thread) {
		if (thread == self || !take_if_vanished(thread))
			continue;
		samples_end_vanished(thread);
		finish(thread);
		registry_return(thread, thread->appender.ring->status == RING_IN_USE);
	}
}

static struct thread *claim(void *routine, void *argument, int creator_tid)
{
	file_policy.beside_threads = true;
	struct thread *thread = registry_claim();
	if (thread) {
		thread->routine = routine;
		thread->argument = argument;
		thread->creator_tid = creator_tid;
	}
	return thread;
}

static void count_untraced_thread(struct thread *creator, void *unused)
{
	(void)unused;
	creator->appender.ring->dropped.threads++;
	creator->appender.ring->dropped.error = ENOMEM;
	warning_failure("trace another thread in", home_path(), ENOMEM,
			"some run untraced (see 'ulimit -v')");
}

int thread_count_if_created(int error)
{
	struct thread *creator = error ? NULL : thread_current();
	if (creator && process->state == PROCESS_RUNNING)
		guard_run(creator, count_untraced_thread, NULL);
	return error;
}

struct thread *thread_reserve(void *routine, void *argument)
{
	struct thread *creator = thread_current();
	if (!creator)
		return NULL;
	uint64_t mask = guard_block_signals();
	if (process->unattended_count && !process->free_threads)
		guard_run_blocked(creator, sweep, NULL);
	struct thread *thread = claim(routine, argument, creator->tid);
	guard_restore_signals(mask);
	return thread;
}

void thread_release(struct thread *thread)
{
	uint64_t mask = guard_block_signals();
	registry_return(thread, false);
	guard_restore_signals(mask);
}

static void end_own(struct thread *thread, void *unused)
{
	(void)unused;
	emit_abandon_all(thread);
	cpus_end(thread);
	usage_record_own(thread);
	finish(thread);
}

void thread_end(struct thread *thread)
{
	samples_end_own(thread);
	uint64_t mask = guard_block_signals();
	guard_run_blocked(thread, end_own, NULL);
	thread->argument = NULL;
	if (this_thread.thread == thread) {
		this_thread.thread = NULL;
		this_thread.ended = true;
	}
	registry_return(thread, thread->appender.ring->status == RING_IN_USE);
	guard_restore_signals(mask);
}

static void on_thread_exit(void *unused)
{
	(void)unused;
	struct thread *thread = thread_find(false);
	if (!thread)
		return;
	/* Waiting for the last round lets the program's own destructors be traced. */
	if (++thread->destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) {
		thread_key_arm(true);
		/* If it was first seen in a later round, there may be no next one. */
		if (!thread->routine)
			thread_mark_unattended(thread);
		return;
	}
	/* The last thread goes on to run the exit handlers. */
	if (process->live_count > 1)
		thread_end(thread);
	else
		thread_mark_unattended(thread);
}

void thread_prepare_key(void)
{
	thread_key_start(on_thread_exit);
}

static struct thread *find_by_tid(void)
{
	int tid = (int)SYSTEM(gettid);
	FOR_EACH_THREAD (thread)
		if (thread->state == THREAD_LIVE && thread->tid == tid)
			return thread;
	return NULL;
}

static struct thread *register_caller(void)
{
	if (process_is_to_stay_untraced())
		return NULL;
	uint64_t mask = guard_block_signals();
	if (process->state == PROCESS_UNSET) {
		process_start();
	} else if (!this_thread.thread) {
		struct thread *thread = claim(NULL, NULL, 0);
		if (thread)
			begin(thread, false, describe_new, NULL);
	}
	guard_restore_signals(mask);
	return this_thread.thread;
}

struct thread *thread_find(bool may_revive)
{
	if (thread_is_guarded() || sandbox_forbids_tracing())
		return NULL;
	if (process->state == PROCESS_UNSET)
		register_caller();
	if (process->state != PROCESS_RUNNING)
		return NULL;
	struct thread *thread = this_thread.thread;
	if (this_thread.in_vfork)
		thread = process_is_own() ? this_thread.lender : NULL;
	else if (this_thread.shared)
		thread = find_by_tid();
	else if (!thread && (may_revive || !this_thread.ended) && process_is_own())
		thread = register_caller();
	if (!thread || thread->guarded)
		return NULL;
	if (RARELY(settings.paused))
		windows_follow(thread);
	return thread;
}
