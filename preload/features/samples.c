#include "preload/features/samples.h"

#include "base/files.h"
#include "base/hash.h"
#include "base/system.h"
#include "preload/base/environment.h"
#include "preload/core/emit.h"
#include "preload/core/guard.h"
#include "preload/core/registry.h"
#include "preload/features/hidden_stack.h"
#include "preload/features/sample_hazards.h"
#include "preload/features/usage.h"
#include "preload/stacks/stacks.h"
#include "writer/clock.h"

#include <signal.h>

enum {
	NS_PER_SECOND = 1000000000,
	/* So much time in user mode, beyond a period, cannot pass between two samples. */
	MISSED_NS = 100000000,
};

/* As the kernel has it. */
struct action {
	union {
		void (*handler)(int number, siginfo_t *info, void *context);
		sighandler_t disposition;
	};
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

/* A forked child goes by all of these. */
static const char *_Atomic refusal;
static long timer_limit;
/* What the signal did before we took it. */
static void *_Atomic displaced;

static clockid_t user_clock_of(int tid)
{
	return (clockid_t)(~(unsigned)tid << 3 | 5);
}

static int64_t read_clock(clockid_t clock)
{
	struct timespec time = {0};
	SYSTEM(clock_gettime, clock, &time);
	return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static struct timespec timespec_of(uint64_t time_ns)
{
	return (struct timespec){(time_t)(time_ns / NS_PER_SECOND),
				 (long)(time_ns % NS_PER_SECOND)};
}

static void record_sample(struct thread *thread, struct sampled_stack stack, int64_t user_ns)
{
	struct field_list fields = {0};
	if (stack.id)
		field_list_add(&fields, FIELD_STACK, (int64_t)stack.id);
	if (stack.site)
		field_list_add(&fields, FIELD_SITE, (int64_t)stack.site);
	int cause = (stack.is_in_tracer ? SAMPLE_IN_TRACER : 0) |
		    (thread->mpi.frame ? SAMPLE_IN_MPI : 0);
	if (cause)
		field_list_add(&fields, FIELD_CAUSE, cause);
	field_list_add(&fields, FIELD_USER_NS, user_ns);
	field_list_add(&fields, FIELD_CPU_NS, read_clock(CLOCK_THREAD_CPUTIME_ID));
	emit_record(thread, RECORD_SAMPLE, &fields, clock_now());
	usage_record_memory_if_grown(thread);
}

struct tick {
	const ucontext_t *context;
	int64_t user_ns;
};

static void take_sample(struct thread *thread, void *argument)
{
	const struct tick *tick = argument;
	struct thread_samples *samples = &thread->samples;
	/* It has interrupted an append, so the time is ours; the next one tells of it. */
	if (thread->muted) {
		samples->untold_ns += tick->user_ns;
		return;
	}
	if (samples->untold_ns)
		record_sample(thread, (struct sampled_stack){.is_in_tracer = true},
			      samples->untold_ns);
	samples->untold_ns = 0;
	record_sample(thread, stacks_record_sample(thread, tick->context), tick->user_ns);
}

/* By the timer, since raw clones share their thread-local storage. */
static struct thread *owner_of(const siginfo_t *info)
{
	if (this_thread.thread == info->si_ptr)
		return this_thread.thread;
	/* The id is trusted only here, since qemu-user gives a wrong one. */
	FOR_EACH_THREAD (thread)
		if (thread == info->si_ptr && thread->samples.timer == info->si_timerid + 1)
			return thread;
	return NULL;
}

static void set_action(const struct action *action)
{
	SYSTEM(rt_sigaction, SAMPLE_SIGNAL, action, NULL, KERNEL_SIGSET_SIZE);
}

static void pass_on(siginfo_t *info, void *context)
{
	struct action action = {.handler = displaced};
	if (action.disposition == SIG_DFL) {
		set_action(&action);
		long pid = SYSTEM(getpid), tid = SYSTEM(gettid);
		SYSTEM(tgkill, pid, tid, SAMPLE_SIGNAL);
	} else if (action.disposition != SIG_IGN) {
		action.handler(SAMPLE_SIGNAL, info, context);
	}
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	(void)number;
	if (info->si_code != SI_TIMER) {
		pass_on(info, context);
		return;
	}
	struct thread *thread = owner_of(info);
	if (!thread || !thread->samples.timer)
		return;
	struct tick tick = {context, (info->si_overrun + 1L) * (int64_t)settings.sample_period_ns};
	thread->samples.covered_ns += tick.user_ns;
	/* A thread that only computes has no other chance to notice a window. */
	if (settings.paused && this_thread.thread == thread)
		thread_find(false);
	/* Behind a closed gate the streams are sealed, or about to be. */
	if (process->state == PROCESS_RUNNING && !process->gate && !process_is_paused())
		guard_run_unasked(thread, take_sample, &tick);
}

#if defined(__x86_64__)
/* The register with this DWARF number is saved so far above the stack pointer. */
#define SAVED(number, offset) \
	".cfi_escape 0x10, " #number ", 3, 0x77, " #offset " & 0x7f | 0x80, " #offset " >> 7\n"

/* Debuggers know a signal's frame by this name and these bytes, and libdw only by the table,
 * which leads into the ucontext_t. */
void __restore_rt(void);
/* clang-format off */
__asm__(".text\n.hidden __restore_rt\n.globl __restore_rt\n.type __restore_rt, %function\n"
	".cfi_startproc simple\n.cfi_signal_frame\n"
	".cfi_escape 0x0f, 4, 0x77, 160 & 0x7f | 0x80, 160 >> 7, 0x06\n"
	SAVED(8, 40) SAVED(9, 48) SAVED(10, 56) SAVED(11, 64) SAVED(12, 72) SAVED(13, 80)
	SAVED(14, 88) SAVED(15, 96) SAVED(5, 104) SAVED(4, 112) SAVED(6, 120) SAVED(3, 128)
	SAVED(1, 136) SAVED(0, 144) SAVED(2, 152) SAVED(7, 160) SAVED(16, 168)
	"nop\n__restore_rt: movq $15, %rax\nsyscall\n.cfi_endproc\n"
	".size __restore_rt, . - __restore_rt\n");
/* clang-format on */
enum { HAS_RESTORER = 0x04000000 };
#define RESTORER __restore_rt
#else
enum { HAS_RESTORER = 0 };
#define RESTORER NULL
#endif

/* It asks first: glibc's signal must find its handler noted, or setuid would wait for ever. */
static void take_signal(void)
{
	struct action found = {0};
	SYSTEM(rt_sigaction, SAMPLE_SIGNAL, NULL, &found, KERNEL_SIGSET_SIZE);
	if (found.handler == on_signal)
		return;
	displaced = found.handler;
	set_action(&(struct action){.handler = on_signal,
				    .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER,
				    .restorer = RESTORER,
				    .mask = UINT64_MAX});
}

void samples_keep_signal(void)
{
	/* libc installs its handler only once. */
	if ((displaced == SIG_DFL || displaced == SIG_IGN) && process->timer_count &&
	    process_is_own())
		take_signal();
}

void samples_before_exec(void)
{
	if (displaced == SIG_IGN && !refusal && !sandbox_forbids_tracing())
		set_action(&(struct action){.disposition = SIG_IGN});
}

void samples_after_exec(void)
{
	if (displaced == SIG_IGN && !refusal && !sandbox_forbids_tracing())
		take_signal();
}

static bool delete_timer(struct thread *thread)
{
	int timer = atomic_exchange(&thread->samples.timer, 0);
	if (!timer)
		return false;
	SYSTEM(timer_delete, timer - 1);
	process->timer_count--;
	return true;
}

/* Returns why not, or NULL. */
static const char *start_timer(struct thread *thread)
{
	if (process->timer_count >= timer_limit)
		return SAMPLE_HAZARD_QUEUE;
	if (!hidden_stack_install(thread))
		return "no signal stack could be set up for it";
	take_signal();
	struct sigevent event = {.sigev_value.sival_ptr = thread,
				 .sigev_signo = SAMPLE_SIGNAL,
				 .sigev_notify = SIGEV_THREAD_ID,
				 ._sigev_un._tid = thread->tid};
	int timer = 0;
	if (SYSTEM(timer_create, user_clock_of(0), &event, &timer) < 0)
		return "the kernel refused a timer";
	thread->samples.untold_ns = 0;
	thread->samples.covered_ns = read_clock(user_clock_of(0));
	process->timer_count++;
	thread->samples.timer = timer + 1;
	/* A random first expiry gives a short thread its fair chance. */
	uint64_t period_ns = settings.sample_period_ns;
	uint64_t first_ns = ((clock_now() + thread->tid) * HASH_FACTOR >> 32) % period_ns + 1;
	struct itimerspec times = {timespec_of(period_ns), timespec_of(first_ns)};
	/* Paired with samples_stop(): either it finds the timer, or we find its reason. */
	if (refusal || SYSTEM(timer_settime, timer, 0, &times, NULL) < 0)
		delete_timer(thread);
	return thread->samples.timer ? NULL : "the kernel refused a timer";
}

/* `tid` is 0 for the whole image. */
static void record_refusal(struct thread *self, const char *reason, int tid)
{
	struct field_list fields = {0};
	if (tid)
		field_list_add(&fields, FIELD_TID, tid);
	field_list_add_text(&fields, FIELD_NAME, reason, UP_TO_NUL);
	emit_record(self, RECORD_SAMPLING, &fields, 0);
}

void samples_describe(struct thread *thread)
{
	if (!settings.sample_period_ns)
		return;
	if (refusal) {
		record_refusal(thread, refusal, 0);
		return;
	}
	struct field_list fields = {0};
	field_list_add(&fields, FIELD_USER_NS, (int64_t)settings.sample_period_ns);
	emit_record(thread, RECORD_SAMPLING, &fields, 0);
}

static void begin_image(struct thread *thread)
{
	if (!timer_limit && !refusal)
		refusal = sample_hazards_find(&timer_limit);
	if (!refusal)
		refusal = start_timer(thread);
	samples_describe(thread);
}

void samples_begin(struct thread *thread)
{
	if (!settings.sample_period_ns)
		return;
	if (process->state == PROCESS_STARTING) {
		begin_image(thread);
		return;
	}
	/* Nothing would tell of a second end, after which the stack is another thread's. */
	const char *reason = refusal || this_thread.ended ? NULL : start_timer(thread);
	if (reason && !refusal)
		record_refusal(thread, reason, thread->tid);
}

void samples_check(struct thread *self, const struct thread *thread)
{
	const struct ring *ring = thread->appender.ring;
	int64_t allowed_ns = (int64_t)settings.sample_period_ns + MISSED_NS;
	if (thread->samples.timer && ring && clock_now() > ring->start_ns + allowed_ns &&
	    read_clock(user_clock_of(thread->tid)) > thread->samples.covered_ns + allowed_ns)
		record_refusal(self, "it blocked or took over signal 33", thread->tid);
}

static void check_and_delete(struct thread *thread, void *unused)
{
	(void)unused;
	samples_check(thread, thread);
	delete_timer(thread);
}

void samples_end_own(struct thread *thread)
{
	/* A sample that is pending is delivered between the two, on our stack. */
	if (thread->samples.timer)
		guard_run(thread, check_and_delete, NULL);
	if (!thread->samples.stack)
		return;
	uint64_t mask = guard_block_signals();
	if (!sandbox_forbids_tracing())
		hidden_stack_remove();
	guard_restore_signals(mask);
}

void samples_end_vanished(struct thread *thread)
{
	delete_timer(thread);
}

static void record_stop(struct thread *thread, void *unused)
{
	(void)unused;
	record_refusal(thread, refusal, 0);
}

bool samples_stop(const char *reason)
{
	if (!settings.sample_period_ns || !process_is_own())
		return false;
	bool is_first = atomic_compare_exchange_strong(&refusal, &(const char *){NULL}, reason);
	bool any = false;
	FOR_EACH_THREAD (thread)
		any |= delete_timer(thread);
	struct thread *self = is_first ? thread_current() : NULL;
	if (self)
		guard_run(self, record_stop, NULL);
	return any;
}
