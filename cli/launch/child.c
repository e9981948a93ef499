/* The traced command as a child that cannot tell that we stand between it and
 * its caller. */
#include "cli/base/message.h"
#include "cli/launch/launch.h"
#include "writer/clock.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* As a shell reports them. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

static sigset_t awaited_signals(void)
{
	static const int numbers[] = {SIGCHLD, SIGHUP,	SIGINT,	 SIGQUIT,
				      SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
	sigset_t signals;
	sigemptyset(&signals);
	for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
		sigaddset(&signals, numbers[i]);
	return signals;
}

pid_t run_start(char *const *arguments)
{
	sigset_t awaited = awaited_signals(), mask;
	sigprocmask(SIG_BLOCK, &awaited, &mask);
	/* If it stayed ignored, the child's status would be thrown away. */
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	fflush(NULL);
	pid_t child = fork();
	if (child < 0)
		return fail_errno(arguments[0], "start");
	if (child > 0)
		return child;
	signal(SIGCHLD, on_child);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	execvp(arguments[0], arguments);
	_exit(fail_errno(arguments[0], "run") == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Under a timeout we adopt orphans, and one left as a zombie would seem to live on. */
static bool reap_until(pid_t child, int *status)
{
	pid_t ended;
	int found;
	while ((ended = waitpid(-1, &found, WNOHANG)) > 0 && ended != child)
		;
	if (ended == child)
		*status = found;
	return ended != 0;
}

bool run_await(pid_t child, long long deadline_ns, int *status)
{
	sigset_t awaited = awaited_signals();
	while (!reap_until(child, status)) {
		long long left_ns = deadline_ns - clock_read(CLOCK_MONOTONIC);
		if (deadline_ns && left_ns <= 0)
			return false;
		struct timespec left = {left_ns / 1000000000, left_ns % 1000000000};
		siginfo_t info;
		int number = sigtimedwait(&awaited, &info, deadline_ns ? &left : NULL);
		if (number <= 0 || number == SIGCHLD)
			continue;
		/* The child has had its own copy of what the terminal, or it, sent to the group. */
		bool from_keyboard =
			info.si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
		if (!from_keyboard && !(info.si_code == SI_USER && info.si_pid == child))
			kill(child, number);
	}
	return true;
}

int run_mirror_status(int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	/* A shell stops a loop only if its command has died of Ctrl-C. Our core
	 * would overwrite the child's. */
	fflush(NULL);
	prctl(PR_SET_DUMPABLE, 0);
	int number = WTERMSIG(status);
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, number);
	signal(number, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
	return EXIT_SIGNAL_BASE + number;
}
