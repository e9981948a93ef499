#include "preload/guard.h"

#include "preload/process.h"
#include "preload/sandbox.h"
#include "writer/files.h"
#include "writer/system.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

/* The frame pointer holds the old stack, so unwinding passes through. */
void call_on_stack(struct thread *thread, void *argument, guarded_work *work, void *top);
__asm__(".text\n"
	".hidden call_on_stack\n"
	".globl call_on_stack\n"
	".type call_on_stack, %function\n"
	".balign 16\n"
	"call_on_stack: .cfi_startproc\n"
#if defined(__x86_64__)
	"push %rbp\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp\n"
	".cfi_def_cfa_register %rbp\n"
	"mov %rcx, %rsp\n"
	"call *%rdx\n"
	"leave\n"
	".cfi_def_cfa %rsp, 8\n"
#else
	"stp x29, x30, [sp, #-16]!\n"
	".cfi_def_cfa_offset 16\n"
	".cfi_offset x29, -16\n"
	".cfi_offset x30, -8\n"
	"mov x29, sp\n"
	".cfi_def_cfa_register x29\n"
	"mov sp, x3\n"
	"blr x2\n"
	"mov sp, x29\n"
	"ldp x29, x30, [sp], #16\n"
	".cfi_def_cfa sp, 0\n"
#endif
	"ret\n"
	".cfi_endproc\n"
	".size call_on_stack, . - call_on_stack\n");

uint64_t guard_block_signals(void)
{
	uint64_t all = UINT64_MAX, before = 0;
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &all, &before, KERNEL_SIGSET_SIZE);
	return before;
}

void guard_restore_signals(uint64_t mask)
{
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, NULL, KERNEL_SIGSET_SIZE);
}

void guard_refresh_quick_limit(struct thread *thread)
{
	struct appender *appender = &thread->appender;
	if (!appender->sequence_slot || !appender->limit)
		return;
	thread->quick_limit = appender->limit;
	/* Paired with the thread that pauses tracing or copies our ring, which says so
	 * and then clears the quick limit: one of the two sees the other's store. */
	atomic_thread_fence(memory_order_seq_cst);
	if (process->paused || thread->cpus.urgent || !appender->limit)
		thread->quick_limit = 0;
}

void guard_run_blocked(struct thread *thread, guarded_work *work, void *argument)
{
	if (thread->guarded) {
		work(thread, argument);
		return;
	}
	int saved_errno = errno;
	thread->muted = append_is_interrupted(&thread->appender, __builtin_frame_address(0));
	thread->quick_limit = 0;
	thread->guarded = true;
	call_on_stack(thread, argument, work, thread);
	thread->own_read_bytes = file_traffic.read_bytes;
	thread->own_written_bytes = file_traffic.written_bytes;
	thread->guarded = thread->muted = false;
	guard_refresh_quick_limit(thread);
	errno = saved_errno;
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

bool guard_can_read(const void *start, size_t size)
{
	uintptr_t first = (uintptr_t)start / SMALLEST_PAGE;
	uintptr_t last = ((uintptr_t)start + size - 1) / SMALLEST_PAGE;
	if (!first || last < first || sandbox_forbids_tracing)
		return false;
	for (uintptr_t page = first; size && page <= last; page++) {
		if (page == (uintptr_t)__builtin_frame_address(0) / SMALLEST_PAGE)
			continue;
		/* Valgrind accepts this way of asking; the next needs no Linux 5.14. */
		if (SYSTEM(madvise, page * SMALLEST_PAGE, 1, MADV_POPULATE_READ) == 0)
			continue;
		/* The kernel reads the set before it refuses the operation. */
		if (SYSTEM(rt_sigprocmask, -1, page * SMALLEST_PAGE, NULL, KERNEL_SIGSET_SIZE) !=
		    -EINVAL)
			return false;
	}
	return true;
}
