/* Starts a command in a process group of its own, signals it, and prints what a
 * caller and the command see. The command ends in this program's `listen`. */
#include "tests/programs/scenario.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/signalfd.h>

/* Sent after the signal under test. Being the highest, it is also taken after it. */
#define FENCE SIGRTMAX

struct notice {
	int number, value;
	pid_t sender;
};

static void tell(struct notice notice)
{
	CHECK(write(STDOUT_FILENO, &notice, sizeof notice) == sizeof notice);
}

/* Tells its pid, and then each signal. With "apart", it starts a group of its own. */
static void listen(void)
{
	sigset_t all;
	sigfillset(&all);
	CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
	if (arguments[0])
		setpgid(0, 0);
	int signals = signalfd(-1, &all, 0);
	tell((struct notice){.sender = getpid()});
	for (struct signalfd_siginfo got; read(signals, &got, sizeof got) > 0;)
		tell((struct notice){(int)got.ssi_signo, got.ssi_int, (pid_t)got.ssi_pid});
}

static pid_t job, listener;
static int notices;

static struct notice hear(void)
{
	struct notice notice;
	CHECK(read(notices, &notice, sizeof notice) == sizeof notice);
	return notice;
}

static void start_job(void)
{
	int ends[2];
	CHECK(pipe(ends) == 0 && (job = fork()) >= 0);
	if (job == 0) {
		CHECK(setpgid(0, 0) == 0 && dup2(ends[1], STDOUT_FILENO) >= 0);
		close(ends[0]);
		close(ends[1]);
		execvp(arguments[0], arguments);
		err(99, "%s", arguments[0]);
	}
	close(ends[1]);
	notices = ends[0];
	listener = hear().sender;
}

/* Kills the job's first process alone, and waits for the end of the listener's output. */
static void end_job(void)
{
	CHECK(kill(job, SIGKILL) == 0 && waitpid(job, NULL, 0) == job);
	CHECK(read(notices, &(struct notice){0}, sizeof(struct notice)) == 0);
}

static int count_until_fence(int number)
{
	CHECK(kill(job, FENCE) == 0);
	int count = 0;
	for (struct notice notice; (notice = hear()).number != FENCE; count++)
		CHECK(notice.number == number);
	return count;
}

/* Prints each signal that does not arrive exactly once. */
static void once(void)
{
	start_job();
	for (int number = 1; number < FENCE; number++) {
		if (number == SIGKILL || number == SIGSTOP ||
		    (number > SIGSYS && number < SIGRTMIN))
			continue;
		for (int to_group = 0; to_group < 2; to_group++) {
			CHECK(kill(to_group ? -job : job, number) == 0);
			CHECK(hear().number == number);
			if (count_until_fence(number))
				printf("%d came twice\n", number);
		}
	}
	end_job();
}

static void queued(void)
{
	enum { COUNT = 200 };
	start_job();
	for (int i = 1; i <= COUNT; i++)
		CHECK(sigqueue(job, SIGRTMIN, (union sigval){.sival_int = i}) == 0);
	for (int i = 1; i <= COUNT; i++) {
		struct notice notice = hear();
		CHECK(notice.number == SIGRTMIN && notice.value == i && notice.sender == getpid());
	}
	for (int i = 0; i < COUNT; i++)
		CHECK(kill(i % 3 ? -job : job, SIGRTMIN) == 0);
	printf("%d of %d\n", count_until_fence(SIGRTMIN), COUNT);
	end_job();
}

static void await_job(int change)
{
	siginfo_t info;
	CHECK(waitid(P_PID, (id_t)job, &info, change) == 0);
}

/* Each way to stop the listener, with each way to continue it. */
static void stops(void)
{
	start_job();
	const pid_t targets[] = {listener, -job, job};
	for (int stop = 0; stop < 2; stop++) {
		for (int go = stop; go < 3; go++) {
			CHECK(kill(targets[stop], SIGSTOP) == 0);
			await_job(WSTOPPED);
			CHECK(kill(targets[go], SIGCONT) == 0);
			await_job(WCONTINUED);
			CHECK(hear().number == SIGCONT);
			CHECK(count_until_fence(SIGCONT) == 0);
		}
	}
	end_job();
}

RUN_SCENARIOS(SCENARIO(listen), SCENARIO(once), SCENARIO(queued), SCENARIO(stops))
