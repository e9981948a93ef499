#include "preload/ending.h"

#include "preload/cpus.h"
#include "preload/describe.h"
#include "preload/drain.h"
#include "preload/emit.h"
#include "preload/guard.h"
#include "preload/home.h"
#include "preload/registry.h"
#include "preload/rings.h"
#include "preload/sandbox.h"
#include "preload/stacks.h"
#include "writer/clock.h"
#include "writer/files.h"
#include "writer/system.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>

/* How long a thread that is stuck in a write may hold up the end. What is then
 * left in its ring is for `ovnitrace repair`. */
enum { PATIENCE_MS = 10000, SPARE_DESCRIPTORS = 5 };

/* Returns whether the stream is now finished, or its loss counted. */
static bool seal_one(const struct stream_home *home, struct thread *thread, struct thread *self,
		     struct closing closing, bool final)
{
	struct ring *ring = thread->appender.ring;
	if (!ring || ring->status != RING_IN_USE)
		return true;
	uint8_t usage[USAGE_SIZE_LIMIT];
	bool has_ended = ring->end_ns;
	if (!has_ended)
		closing.usage_fields = describe_usage(thread, thread == self, usage);
	if (drain_seal(home, thread, &closing, final || has_ended) == 0)
		return true;
	if (!final || !thread->ring_is_private || thread == self ||
	    ring_checkpoint(ring)->stream_tid)
		return false;
	registry_write_off(thread, &self->appender.ring->dropped);
	return true;
}

/* The caller's own stream comes last, to count the loss of the others. */
static bool seal_all(const struct stream_home *home, struct thread *self, struct closing own,
		     bool final)
{
	struct closing others = {own.cause, own.status, .clock_ns = own.clock_ns};
	bool all_sealed = true;
	long patience_ms = PATIENCE_MS;
	for (int pass = 0; pass < 2; pass++) {
		FOR_EACH_THREAD (thread) {
			if ((thread == self) != pass)
				continue;
			if (!lock_take(&thread->lock, patience_ms)) {
				all_sealed = false;
				patience_ms = 100;
				continue;
			}
			all_sealed &= seal_one(home, thread, self, pass ? own : others, final);
			lock_release(&thread->lock);
		}
	}
	return all_sealed;
}

/* A process that has used up its descriptors is past needing them. In a table
 * of our own, closing some cannot touch the threads that still run. */
static void free_descriptors(void)
{
	int probes[SPARE_DESCRIPTORS], count = 0;
	while (count < SPARE_DESCRIPTORS &&
	       (probes[count] = count ? file_duplicate(probes[0]) : file_open_directory(-1, "/")) >=
		       0)
		count++;
	for (int i = 0; i < count; i++)
		file_close(probes[i]);
	if (count == SPARE_DESCRIPTORS || probes[count] != -EMFILE)
		return;
	struct rlimit limit = {0};
	SYSTEM(prlimit64, 0, RLIMIT_NOFILE, NULL, &limit);
	if (limit.rlim_max - limit.rlim_cur >= SPARE_DESCRIPTORS) {
		limit.rlim_cur = limit.rlim_max;
		SYSTEM(prlimit64, 0, RLIMIT_NOFILE, &limit, NULL);
	} else if (SYSTEM(unshare, CLONE_FILES) == 0) {
		for (int fd = 0; fd <= SPARE_DESCRIPTORS; fd++)
			file_close(fd == 2 ? -1 : fd);
	}
}

/* The program may have lowered its size limit below what a stream already holds. */
static void allow_closing(void)
{
	struct rlimit limit = {0};
	SYSTEM(prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
	rlim_t before = limit.rlim_cur;
	FOR_EACH_THREAD (thread) {
		struct ring *ring = thread->appender.ring;
		uint64_t size = ring ? ring_checkpoint(ring)->file_size : 0;
		if (size && limit.rlim_cur < size + CLOSING_SIZE_LIMIT)
			limit.rlim_cur = size + CLOSING_SIZE_LIMIT;
	}
	if (limit.rlim_cur != before)
		SYSTEM(prlimit64, 0, RLIMIT_FSIZE, &limit, NULL);
}

static void remove_rings(const struct stream_home *home)
{
	lock_take(&process->registry_lock, LOCK_FOREVER);
	rings_remove(home->directory);
	home_leave_spill();
	lock_release(&process->registry_lock);
}

static void end_process(struct thread *self, void *argument)
{
	struct closing closing = *(struct closing *)argument;
	if (closing.cause != ENDING_RUNNING) {
		free_descriptors();
		allow_closing();
	}
	cpus_end(self);
	closing.clock_ns = clock_now();
	uint8_t fields[2 * NUMBER_FIELD_SIZE_LIMIT];
	if (closing.cause == ENDING_SIGNAL) {
		uint8_t *end = record_put_number(fields, FIELD_SIGNAL, closing.status);
		uint64_t stack = stacks_record(self, STACK_FROM_SIGNAL);
		end = stack ? record_put_number(end, FIELD_STACK, (int64_t)stack) : end;
		closing.end_fields = (struct iovec){fields, end - fields};
	} else if (closing.cause == ENDING_EXIT) {
		describe_descriptors(self, LISTING_AT_EXIT);
	}
	struct stream_home home;
	int error = home_open(&home);
	if (seal_all(&home, self, closing, true) || error == -ENOENT)
		remove_rings(&home);
	home_close(&home);
}

void ending_await(void)
{
	if ((process->state != PROCESS_ENDING && !process->fatal_tid) || !process_is_own())
		return;
	/* Going on would cut the sealing short. And untraced, a fatal signal would
	 * have ended this thread before it could choose another status. */
	bool overruled = process->fatal_tid && process->fatal_tid != SYSTEM(gettid);
	for (int waited_ms = 0;
	     process->state == PROCESS_ENDING || (overruled && waited_ms < PATIENCE_MS);
	     waited_ms++)
		system_nap(1000000);
}

static void end_once(struct closing closing)
{
	struct thread *self = thread_current();
	if (sandbox_forbids_tracing || !process_is_own() || thread_is_guarded())
		return;
	uint64_t mask = guard_block_signals();
	/* Under the lock, so that no thread begins afterwards. */
	lock_take(&process->registry_lock, LOCK_FOREVER);
	bool first = self && process->state == PROCESS_RUNNING;
	if (first && closing.cause == ENDING_SIGNAL) {
		/* Paired with prepare_exec() and ending_await(): either that thread sees
		 * this, or we see that it has sealed, and must die before its exec ends us. */
		process->fatal_tid = self->tid;
		first = !process->exec_is_sealed || process->exec_tid == self->tid;
	}
	if (first)
		process->state = PROCESS_ENDING;
	lock_release(&process->registry_lock);
	if (first) {
		guard_run_blocked(self, end_process, &closing);
		process->state = PROCESS_ENDED;
	}
	ending_await();
	guard_restore_signals(mask);
}

void ending_by_exit(int status)
{
	end_once((struct closing){.cause = ENDING_EXIT, .status = status});
}

void ending_while_running(void)
{
	end_once((struct closing){.cause = ENDING_RUNNING, .status = STATUS_UNKNOWN});
}

void ending_by_signal(int number)
{
	end_once((struct closing){.cause = ENDING_SIGNAL, .status = number});
}

static void prepare_exec(struct thread *self, void *argument)
{
	cpus_leave(self);
	uint8_t fields[CLOSING_FIELDS_LIMIT];
	struct iovec texts = {fields, emit_put_texts(fields, argument) - fields};
	struct closing closing = {ENDING_EXEC, STATUS_UNKNOWN, clock_now(), .end_fields = texts};
	struct ring *ring = self->appender.ring;
	unsigned depth = state_depth(ring->state);
	if (depth && call_table[ring->open_ids[depth - 1]].effect == EFFECT_EXEC) {
		closing.call_fields = texts;
		closing.end_fields.iov_len = 0;
	}
	lock_take_between_execs(&process->registry_lock);
	process->exec_tid = self->tid;
	lock_release(&process->registry_lock);
	struct stream_home home;
	int error = home_open(&home);
	/* Nothing of ours may run after the exec, so nothing is left to clean up. */
	if (seal_all(&home, self, closing, false) || error == -ENOENT) {
		remove_rings(&home);
		home_expect_exec(&home, true);
	}
	home_close(&home);
	process->exec_is_sealed = true;
}

void ending_before_exec(const struct field_list *fields)
{
	struct thread *self = thread_current();
	if (self && process->state == PROCESS_RUNNING && process_is_own())
		guard_run(self, prepare_exec, (void *)fields);
}

static void undo_exec(struct thread *self, void *unused)
{
	(void)unused;
	process->exec_is_sealed = false;
	struct stream_home home;
	int error = home_open(&home);
	FOR_EACH_THREAD (thread) {
		if (!thread->appender.ring || thread->appender.ring->status != RING_IN_USE)
			continue;
		/* In this order, or a kill could leave an open stream that no ring can close. */
		if (thread->ring_generation != rings_generation())
			drain_copy_ring(thread);
		lock_take(&thread->lock, LOCK_FOREVER);
		if (!error)
			stream_unseal(&home, thread->appender.ring);
		lock_release(&thread->lock);
	}
	if (!error)
		home_expect_exec(&home, false);
	home_close(&home);
	process->exec_tid = 0;
	cpus_review(self);
}

void ending_undo_exec(void)
{
	struct thread *self = thread_current();
	if (self && process->exec_tid == self->tid && process_is_own())
		guard_run(self, undo_exec, NULL);
}
