/* Stops for good at the first instruction of the handler of samples, as a thread does whose timer
 * ends just before it is stopped. */
#include "tests/programs/check.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SAMPLE_SIGNAL = 33 };

/* The parent cannot take a signal until this ends, and then takes its thread's own first. */
static int send_both(void *unused)
{
	return unused || syscall(SYS_tgkill, getppid(), getppid(), SAMPLE_SIGNAL) != 0 ||
	       kill(getppid(), SIGSTOP) != 0;
}

static __attribute__((noinline)) void await_signals(void)
{
	static __attribute__((aligned(16))) char stack[1 << 18];
	CHECK(clone(send_both, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL) > 0);
}

int main(void)
{
	await_signals();
	return 1;
}
