#include "preload/life/sandbox.h"

#include "base/system.h"
#include "preload/base/inheritance.h"
#include "preload/core/emit.h"
#include "preload/core/guard.h"
#include "preload/core/registry.h"
#include "preload/life/ending.h"
#include "preload/life/signals.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#else
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* A test keeps this list equal to what the sources use. */
static const short own_system_calls[] = {
	SYS_clock_gettime,
	SYS_close,
	SYS_faccessat,
	SYS_fallocate,
	SYS_fchmod,
	SYS_fchmodat,
	SYS_fchownat,
	SYS_fcntl,
	SYS_flock,
	SYS_fstat,
	SYS_fstatfs,
	SYS_ftruncate,
	SYS_getcwd,
	SYS_getdents64,
	SYS_geteuid,
	SYS_getpid,
	SYS_getppid,
	SYS_gettid,
	SYS_lseek,
	SYS_madvise,
	SYS_mkdirat,
	SYS_mknodat,
	SYS_mremap,
	SYS_renameat,
	SYS_sched_getaffinity,
	SYS_mmap,
	SYS_mprotect,
	SYS_munmap,
	SYS_nanosleep,
	SYS_newfstatat,
	SYS_openat,
	SYS_pipe2,
	SYS_prctl,
	SYS_pread64,
	SYS_prlimit64,
	SYS_pwritev,
	SYS_read,
	SYS_readlinkat,
	SYS_renameat2,
	SYS_rt_sigaction,
	SYS_rt_sigpending,
	SYS_rt_sigprocmask,
	SYS_rt_sigtimedwait,
	SYS_rt_tgsigqueueinfo,
	SYS_sendfile,
	SYS_sigaltstack,
	SYS_tgkill,
	SYS_uname,
	SYS_unlinkat,
	SYS_write,
};

static bool jumps(unsigned test, uint32_t value, uint32_t operand)
{
	return test == BPF_JEQ	 ? value == operand
	       : test == BPF_JGT ? value > operand
	       : test == BPF_JGE ? value >= operand
				 : value & operand;
}

/* Runs the filter with every argument 0. An instruction that filters have no
 * use for counts as a refusal. */
static bool allows(const struct sock_fprog *filter, int number)
{
	uint32_t value = 0;
	for (size_t at = 0; at < filter->len; at++) {
		struct sock_filter step = filter->filter[at];
		uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
		if (step.code == (BPF_RET | BPF_K))
			return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
		if (step.code == (BPF_LD | BPF_W | BPF_ABS))
			value = step.k == offsetof(struct seccomp_data, nr)	? (uint32_t)number
				: step.k == offsetof(struct seccomp_data, arch) ? OWN_ARCHITECTURE
										: 0;
		else if (step.code == (BPF_ALU | BPF_AND | BPF_K))
			value &= step.k;
		else if (step.code == (BPF_JMP | BPF_JA))
			at += step.k;
		else if (BPF_CLASS(step.code) == BPF_JMP && BPF_SRC(step.code) == BPF_K)
			at += jumps(BPF_OP(step.code), value, step.k) ? step.jt : step.jf;
		else
			return false;
	}
	return false;
}

static bool is_harmless(const struct sock_fprog *filter)
{
	/* The kernel will refuse what cannot be read. */
	if (!guard_can_read(filter, sizeof *filter) || !filter->len ||
	    !guard_can_read(filter->filter, filter->len * sizeof *filter->filter))
		return true;
	for (size_t i = 0; i < sizeof own_system_calls / sizeof *own_system_calls; i++)
		if (!allows(filter, own_system_calls[i]))
			return false;
	return true;
}

static void say_why(struct thread *thread, void *unused)
{
	(void)unused;
	struct field_list fields = {0};
	field_list_add_text(&fields, FIELD_NAME, "what it did under its own seccomp filter",
			    UP_TO_NUL);
	emit_record(thread, RECORD_BLIND_SPOT, &fields, 0);
}

void sandbox_prepare(bool is_strict, const struct sock_fprog *filter)
{
	struct thread *self = thread_current();
	if (!self || !process_is_own() || (!is_strict && is_harmless(filter)))
		return;
	guard_run(self, say_why, NULL);
	ending_while_running();
	signals_stop();
	inheritance_export(true);
	process->paused = true;
	FOR_EACH_THREAD (thread)
		thread->quick_limit = 0;
	process->state = PROCESS_UNTRACED;
	this_thread.thread = NULL;
	sandbox_forbids_tracing = true;
}
