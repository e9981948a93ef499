#include "preload/features/cpus.h"

#include "base/system.h"
#include "preload/base/loader.h"
#include "preload/core/emit.h"
#include "preload/core/guard.h"
#include "preload/core/home.h"
#include "preload/core/registry.h"
#include "preload/features/switches.h"
#include "writer/clock.h"
#include "writer/notes.h"
#include "writer/placement.h"

enum {
	/* More than two threads' clocks can disagree, so that the emulator sees the
	 * last holder leave a CPU before the next one arrives. */
	HANDOVER_NS = 2000,
	/* A thread that finds its CPU taken asks again, ever more rarely. */
	RETRY_LEAST_NS = 100000,
	RETRY_MOST_NS = 100000000,
};

/* As in writer/placement.h, a CPU is its number plus one, and 0 the virtual one. */
static int only_cpu(int tid)
{
	uint64_t mask[CPU_LIMIT / 64] = {0};
	long size = SYSTEM(sched_getaffinity, tid, sizeof mask, mask);
	int cpu = 0;
	for (int word = 0; word < size / 8; word++) {
		if (!mask[word])
			continue;
		if (cpu || mask[word] & (mask[word] - 1))
			return 0;
		cpu = word * 64 + __builtin_ctzll(mask[word]) + 1;
	}
	return cpu;
}

/* The emulator wants every index up to the highest. The template has the first too,
 * but by these notes a later image finds that there are moves. */
static bool list_cpus(int directory, int count)
{
	struct process_cpus *all = &process->cpus;
	char entry[CPU_ENTRY_SIZE];
	lock_take(&all->listing_lock, LOCK_FOREVER);
	while (all->listed_count < count &&
	       notes_add(directory, NOTE_FOR_ALL, JSON_APPEND, "ovni.loom_cpus",
			 placement_cpu_entry(entry, all->listed_count, all->listed_count)) == 0)
		all->listed_count++;
	bool is_listed = all->listed_count >= count;
	lock_release(&all->listing_lock);
	return is_listed;
}

static bool claim(struct thread *thread, int directory, int cpu)
{
	/* An earlier image may have used libovni, and given the process its loom. */
	if (!process->cpus.has_claimed && notes_mention(directory, "ovni.loom") > 0)
		process->program_places = true;
	process->cpus.has_claimed = true;
	if (process->program_places || !placement_claim(directory, cpu))
		return false;
	if (!list_cpus(directory, cpu)) {
		placement_release(directory, &(int16_t){(int16_t)cpu});
		return false;
	}
	thread->appender.ring->metadata_version = 0;
	for (uint64_t until_ns = clock_now() + HANDOVER_NS; clock_now() < until_ns;)
		continue;
	return true;
}

static void alert(struct thread *thread)
{
	/* Paired with guard_refresh_quick_limit(): one of the two sees the other's store. */
	thread->cpus.watched = thread->cpus.urgent = true;
	thread->quick_limit = 0;
}

/* The caller holds the thread's lock. */
static void plan_move(struct thread *thread, int directory, int cpu)
{
	struct ring *ring = thread->appender.ring;
	struct thread_cpus *cpus = &thread->cpus;
	if (ring->move_ns && cpu && ring->next_cpu == cpu)
		return;
	ring->move_ns = 0;
	placement_release(directory, &ring->next_cpu);
	bool has_it = !cpu || cpu == ring->cpu || claim(thread, directory, cpu);
	cpus->awaited = has_it || process->program_places ? 0 : cpu;
	if (cpus->awaited) {
		cpus->patience_ns = cpus->patience_ns ? 2 * cpus->patience_ns : RETRY_LEAST_NS;
		cpus->patience_ns =
			cpus->patience_ns < RETRY_MOST_NS ? cpus->patience_ns : RETRY_MOST_NS;
		cpus->retry_ns = clock_now() + cpus->patience_ns;
		cpus->watched = true;
	} else {
		cpus->patience_ns = 0;
	}
	cpu = has_it ? cpu : 0;
	if (cpu == ring->cpu)
		return;
	ring->next_cpu = (int16_t)cpu;
	ring->move_ns = clock_now();
	alert(thread);
}

/* Holds while the caller has the thread's lock. */
static bool may_move(const struct thread *thread)
{
	const struct ring *ring = thread->appender.ring;
	return thread->state == THREAD_LIVE && thread->cpus.has_begun && ring &&
	       ring->status == RING_IN_USE && !ring->end_ns && !process->program_places;
}

static void decide(struct thread *thread)
{
	lock_take(&thread->lock, LOCK_FOREVER);
	if (may_move(thread)) {
		const struct ring *ring = thread->appender.ring;
		int cpu = thread->cpus.rests ? 0 : only_cpu(thread->tid);
		thread->cpus.awaited = 0;
		if (cpu)
			process->cpus.may_be_pinned = true;
		struct stream_home home;
		if ((cpu != ring->cpu || ring->move_ns) && home_open(&home) == 0) {
			plan_move(thread, home.directory, cpu);
			home_close(&home);
		}
	}
	lock_release(&thread->lock);
}

/* A thread that computes without a call would never ask for the CPU again. */
static void hand_over(const struct thread *self, int cpu)
{
	FOR_EACH_THREAD (thread) {
		if (thread == self || thread->cpus.awaited != cpu)
			continue;
		decide(thread);
		if (thread->cpus.has_begun && !thread->cpus.awaited)
			return;
	}
}

/* Writes the caller's own planned move. */
static void settle(struct thread *thread)
{
	if (!thread->appender.ring->move_ns || !emit_reserve(thread, MOVE_SIZE))
		return;
	int16_t left = 0;
	lock_take(&thread->lock, LOCK_FOREVER);
	struct ring *ring = thread->appender.ring;
	if (ring->move_ns && ring->status == RING_IN_USE) {
		uint64_t clock_ns =
			ring->move_ns > ring->last_clock_ns ? ring->move_ns : ring->last_clock_ns;
		uint8_t event[MOVE_SIZE];
		int16_t cpu = ring->next_cpu;
		placement_put_move(event, clock_ns, cpu);
		emit_reserved(thread, event, sizeof event, clock_ns);
		/* A kill among these may keep a claim for good, but frees none twice. */
		left = ring->cpu;
		ring->move_ns = 0;
		atomic_signal_fence(memory_order_seq_cst);
		ring->next_cpu = 0;
		atomic_signal_fence(memory_order_seq_cst);
		ring->cpu = cpu;
	}
	lock_release(&thread->lock);

	int freed = left;
	struct stream_home home;
	if (!freed || home_open(&home) < 0)
		return;
	placement_release(home.directory, &left);
	home_close(&home);
	hand_over(thread, freed);
}

struct errand {
	uint64_t until_ns;
	bool decides;
};

static void run_errand(struct thread *thread, void *argument)
{
	const struct errand *errand = argument;
	struct thread_cpus *cpus = &thread->cpus;
	if (cpus->is_busy || thread->muted)
		return;
	cpus->is_busy = true;
	cpus->urgent = cpus->switches;
	uint64_t move_ns = thread->appender.ring->move_ns;
	if (move_ns)
		switches_record(thread, move_ns);
	settle(thread);
	switches_record(thread, errand->until_ns);
	if (errand->decides) {
		decide(thread);
		settle(thread);
	}
	cpus->is_busy = false;
}

static bool waits_for_another(unsigned id)
{
	return call_table[id].effect == EFFECT_JOIN || call_table[id].effect == EFFECT_WAIT_CHILD;
}

bool cpus_catch_up(struct thread *thread, const struct append *append)
{
	struct thread_cpus *cpus = &thread->cpus;
	if (cpus->is_busy)
		return false;
	/* The thread or child that it waits for has probably inherited its CPU. */
	bool rests = append->waiting &&
		     (cpus->rests || (append->ring->cpu && waits_for_another(append->opened_id)));
	struct errand errand = {append->clock_ns,
				rests != cpus->rests ||
					(cpus->awaited && append->clock_ns >= cpus->retry_ns)};
	cpus->rests = rests;
	if (!errand.decides && cpus->urgent == !!cpus->switches && !append->ring->move_ns &&
	    !switches_are_due(thread, append->clock_ns))
		return false;
	guard_run(thread, run_errand, &errand);
	return thread->appender.ring != append->ring || append->ring->state != append->state;
}

void cpus_review(struct thread *thread)
{
	thread->cpus.rests = false;
	run_errand(thread, &(struct errand){clock_now(), true});
}

void cpus_begin(struct thread *thread)
{
	/* Under the lock, so that a caller of cpus_notice() finds all of it or none. */
	lock_take(&thread->lock, LOCK_FOREVER);
	thread->cpus = (struct thread_cpus){.has_begun = true};
	lock_release(&thread->lock);
	switches_begin(thread);
	if (!thread->creator_tid || process->cpus.may_be_pinned)
		cpus_review(thread);
}

void cpus_leave(struct thread *thread)
{
	thread->cpus.rests = true;
	if (thread->cpus.watched)
		run_errand(thread, &(struct errand){clock_now(), true});
}

void cpus_end(struct thread *thread)
{
	cpus_leave(thread);
	switches_end(thread);
	thread->cpus.has_begun = false;
}

static void notice(struct thread *self, void *argument)
{
	int tid = *(int *)argument;
	if (!tid || tid == self->tid) {
		cpus_review(self);
		return;
	}
	FOR_EACH_THREAD (thread)
		if (thread->tid == tid)
			decide(thread);
}

void cpus_notice(int tid)
{
	/* First: a thread that has not begun yet will then look for itself. */
	process->cpus.may_be_pinned = true;
	struct thread *self = thread_current();
	if (self && process->state == PROCESS_RUNNING)
		guard_run(self, notice, &tid);
}

void cpus_expect(const pthread_attr_t *attributes)
{
	/* Attributes without a mask give one with every bit set. */
	uint64_t mask = 0;
	if (LIBC(pthread_attr_getaffinity_np)(attributes, sizeof mask, (cpu_set_t *)&mask) ||
	    mask != UINT64_MAX)
		process->cpus.may_be_pinned = true;
}
