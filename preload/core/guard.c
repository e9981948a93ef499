#include "preload/core/guard.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/assembly.h"
#include "preload/base/environment.h"
#include "preload/base/process_state.h"
#include "writer/format/audit.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

void call_on_stack(struct thread *thread, void *argument, guarded_work *work, void *top);
#if defined(__x86_64__)
FRAMED_FUNCTION(call_on_stack, "mov %rcx, %rsp\n"
			       "call *%rdx\n");
#else
FRAMED_FUNCTION(call_on_stack, "mov sp, x3\n"
			       "blr x2\n");
#endif

/* No true mask has SIGKILL. */
#define NOT_BLOCKED UINT64_MAX

enum { RETIRING_PATIENCE_MS = 2000 };

/* Between guard_block_signals() and guard_restore_signals(). */
static atomic_int threads_inside;

void guard_retire(void)
{
	/* Paired with guard_block_signals(): one of the two sees the other's store. */
	process_is_sandboxed = true;
	/* Not for ever: a fork, or a jump from a handler, can leave the count too high. */
	for (int waited_ms = 0;
	     file_policy.beside_threads && threads_inside > 0 && waited_ms < RETIRING_PATIENCE_MS;
	     waited_ms++)
		system_nap(1000000);
}

uint64_t guard_block_signals(void)
{
	threads_inside++;
	if (sandbox_forbids_tracing()) {
		threads_inside--;
		return NOT_BLOCKED;
	}
	uint64_t all = UINT64_MAX, before = 0;
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &all, &before, KERNEL_SIGSET_SIZE);
	return before;
}

void guard_restore_signals(uint64_t mask)
{
	if (mask == NOT_BLOCKED)
		return;
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, NULL, KERNEL_SIGSET_SIZE);
	threads_inside--;
}

void guard_refresh_quick_limit(struct thread *thread)
{
	struct appender *appender = &thread->appender;
	if (!appender->has_sequences || !appender->limit || settings_watch_calls(&settings))
		return;
	thread->quick_limit = appender->limit;
	appender->quick_ring = appender->ring;
	/* Paired with the thread that pauses tracing, closes the gate or copies our ring,
	 * which says so and then clears the quick limit: one of the two sees the other's store. */
	atomic_thread_fence(memory_order_seq_cst);
	if (process->pauses || process->gate || thread->cpus.urgent || !appender->limit) {
		thread->quick_limit = 0;
		appender->quick_ring = NULL;
	}
}

ALWAYS_INLINE void enter(struct thread *thread, guarded_work *work, void *argument)
{
	if (process_is_sandboxed) {
		thread->muted = true;
		return;
	}
	thread->muted = append_is_interrupted(&thread->appender, __builtin_frame_address(0));
	thread->quick_limit = 0;
	thread->appender.quick_ring = NULL;
	thread->guarded = true;
	/* A leak checker or a garbage collector looks for the program's pointers on its
	 * stack, so those in registers must be saved there, and not on ours. */
	__builtin_unwind_init();
	call_on_stack(thread, argument, work, thread);
	thread->own_read_bytes = file_traffic.read_bytes;
	thread->own_written_bytes = file_traffic.written_bytes;
	thread->guarded = thread->muted = false;
	guard_refresh_quick_limit(thread);
}

void guard_run_blocked(struct thread *thread, guarded_work *work, void *argument)
{
	if (thread->guarded) {
		work(thread, argument);
		return;
	}
	int saved_errno = errno;
	enter(thread, work, argument);
	errno = saved_errno;
}

void guard_run_unasked(struct thread *thread, guarded_work *work, void *argument)
{
	/* As in guard_block_signals(). */
	threads_inside++;
	if (!thread->guarded && thread->appender.ring)
		enter(thread, work, argument);
	threads_inside--;
}

void guard_run(struct thread *thread, guarded_work *work, void *argument)
{
	if (thread->guarded) {
		work(thread, argument);
		return;
	}
	uint64_t mask = guard_block_signals();
	/* A handler may have forked since the caller looked. */
	if (thread->appender.ring)
		guard_run_blocked(thread, work, argument);
	guard_restore_signals(mask);
}

void guard_greet_auditor(const struct thread *thread)
{
	audit_request(AUDIT_GREET, &(struct audit_greeting){(uintptr_t)thread->appender.ring,
							    (uintptr_t)environment_trace_path(),
							    (uintptr_t)thread - GUARD_STACK_SIZE,
							    GUARD_STACK_SIZE});
}

bool guard_holds_caller(void)
{
	return thread_is_guarded() &&
	       (uintptr_t)this_thread.thread - (uintptr_t)__builtin_frame_address(0) <
		       GUARD_STACK_SIZE;
}

static bool can_read_page(uintptr_t page)
{
	/* Valgrind accepts this way of asking; the next needs no Linux 5.14. */
	if (SYSTEM(madvise, page * SMALLEST_PAGE, 1, MADV_POPULATE_READ) == 0)
		return true;
	/* The kernel reads the set before it refuses the operation. */
	return SYSTEM(rt_sigprocmask, -1, page * SMALLEST_PAGE, NULL, KERNEL_SIGSET_SIZE) ==
	       -EINVAL;
}

bool guard_can_read(const void *start, size_t size)
{
	uintptr_t first = (uintptr_t)start / SMALLEST_PAGE;
	uintptr_t last = ((uintptr_t)start + size - 1) / SMALLEST_PAGE;
	if (!first || last < first || sandbox_forbids_tracing())
		return false;
	struct thread *thread = this_thread.thread;
	for (uintptr_t page = first; size && page <= last; page++) {
		uintptr_t *recalled = thread && thread->recalls_pages
					      ? &thread->readable_pages[page % READABLE_PAGE_COUNT]
					      : NULL;
		if (page == (uintptr_t)__builtin_frame_address(0) / SMALLEST_PAGE ||
		    (recalled && *recalled == page))
			continue;
		if (!can_read_page(page))
			return false;
		if (recalled)
			*recalled = page;
	}
	return true;
}
