/* Each way in which a process makes another, or changes what it may do. */
#include "tests/programs/scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define SELF "/proc/self/exe"
enum { NOBODY = 65534 };

static char *const as_child[] = {"child", "marks", "1", NULL};

static void marks(void)
{
	leave_marks((int)strtol(arguments[0], NULL, 10));
}

static void finish_fork(pid_t child)
{
	leave_marks(child == 0);
	if (child == 0)
		_exit(0);
	await_exit(child, 0);
}

static void *churn(void *begun)
{
	sem_post(begun);
	for (;;)
		fdatasync(-1);
	return NULL;
}

static int cloned(void *unused)
{
	leave_marks(1);
	return unused ? 0 : 9;
}

/* Four children with one mark each, beside a thread that is always in a wrapper. */
static void forks(void)
{
	static __attribute__((aligned(16))) char stack[1 << 16];
	sem_t begun;
	CHECK(sem_init(&begun, 0, 0) == 0);
	start_thread(churn, &begun);
	CHECK(sem_wait(&begun) == 0);
	leave_marks(10);
	finish_fork(fork());
	finish_fork(_Fork());
	finish_fork((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
	await_exit(clone(cloned, stack + sizeof stack, SIGCHLD, NULL), 9);
}

static void run_by_vfork(const char *path, int code)
{
	pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
	if (child == 0) {
		execv(path, as_child);
		_exit(127);
	}
	await_exit(child, code);
}

/* Four children with one mark each, and two that fail to start. */
static void spawns(void)
{
	pid_t child;
	char self[256] = "", command[300];
	CHECK(readlink(SELF, self, sizeof self - 1) > 0);
	snprintf(command, sizeof command, "exec '%s' marks 1", self);
	run_by_vfork(SELF, 0);
	run_by_vfork("/missing", 127);
	CHECK(posix_spawn(&child, SELF, NULL, NULL, as_child, environ) == 0);
	await_exit(child, 0);
	CHECK(posix_spawnp(&child, "missing", NULL, NULL, as_child, environ) == ENOENT);
	CHECK(system(command) == 0);
	CHECK(pclose(popen(command, "r")) == 0);
	leave_marks(10);
}

static void execs(void)
{
	char step = arguments[0][0], next[] = {(char)(step + 1), '\0'};
	char *const again[] = {"again", "execs", next, NULL};
	leave_marks(5000);
	CHECK(chdir("/") == 0 && execlp("missing", "missing", NULL) == -1 && errno == ENOENT);
	if (step == '0')
		execle(SELF, again[0], again[1], again[2], NULL, environ);
	if (step == '1')
		execvpe(SELF, again, environ);
	if (step == '2')
		execveat(AT_FDCWD, SELF, again, environ, 0);
	if (step == '3')
		fexecve(open(SELF, O_RDONLY | O_CLOEXEC), again, environ);
	CHECK(step == '4');
}

static void daemonize(void)
{
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
	pid_t child = fork();
	if (child == 0) {
		CHECK(daemon(0, 0) == 0);
		umask(0777);
		closefrom(0);
		join_thread(start_thread(leave_marks_in_thread, (void *)10000));
		exit(open("/dev/null", O_RDONLY) == 0 ? 0 : 99);
	}
	await_exit(child, 0);
	int status;
	CHECK(wait(&status) > 0 && status == 0);
}

static void fail_to_daemonize(void)
{
	join_thread(start_thread(leave_marks_in_thread, (void *)1));
	CHECK(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}) == 0);
	CHECK(getuid() != 0 || setuid(NOBODY) == 0);
	CHECK(daemon(1, 1) == -1 && errno == EAGAIN);
	leave_marks(2);
	fputs("still here", stdout);
	exit(3);
}

/* 10,000 marks before; as many after in the same thread, a new one and a child. */
static void drop_rights(void)
{
	leave_marks(10000);
	if (arguments[0])
		CHECK(chroot(arguments[0]) == 0 && chdir("/") == 0);
	CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
	closefrom(3);
	for (int fd = 1000; fd < 1024; fd++)
		CHECK(fcntl(fd, F_GETFD) == -1 && close(fd) == -1 && errno == EBADF);
	leave_marks(10000);
	join_thread(start_thread(leave_marks_in_thread, (void *)10000));
	pid_t child = fork();
	leave_marks(child == 0 ? 9999 : 0);
	finish_fork(child);
	CHECK(dup2(0, 1022) == 1022 && dup2(0, 1023) == 1023);
}

static void many_children(void)
{
	for (long left = strtol(arguments[0], NULL, 10); left > 0; left--)
		finish_fork(fork());
}

/* The limit comes when the stream has begun. */
static void no_descriptors(void)
{
	leave_marks(10000);
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){16, 16}) == 0);
	while (dup(2) >= 0)
		continue;
	leave_marks(40000);
}

/* Runs a shell command between two series of marks. */
static void around_command(void)
{
	leave_marks(10000);
	unsetenv("LD_PRELOAD");
	CHECK(system(arguments[0]) == 0);
	join_thread(start_thread(leave_marks_in_thread, (void *)10000));
	leave_marks(10000);
}

static volatile sig_atomic_t fork_count, is_child;

static void arm_alarm(void)
{
	ualarm(200, 0);
}

static void fork_and_return(int number)
{
	pid_t child = fork();
	is_child = child == 0 && number;
	if (is_child)
		return;
	await_exit(child, 0);
	fork_count++;
	arm_alarm();
}

/* Each child goes back into whatever instruction of the tracer was interrupted. */
static void fork_in_handler(void)
{
	leave_marks(100000);
	CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = fork_and_return}, NULL) == 0);
	arm_alarm();
	while (fork_count < 300 && !is_child)
		leave_marks(1);
	signal(SIGALRM, SIG_IGN);
}

static void *create_threads(void *unused)
{
	for (pthread_t thread;;) {
		/* The kernel makes no thread while the exec is under way. */
		int error = pthread_create(&thread, NULL, leave_marks_in_thread, NULL);
		CHECK(!error || error == EAGAIN);
		if (!error)
			join_thread(thread);
	}
	return unused;
}

static void exec_beside_new_threads(void)
{
	start_thread(create_threads, NULL);
	start_thread(create_threads, NULL);
	usleep(2000);
	execv(SELF, as_child);
}

static void lower_size_limit(void)
{
	struct rlimit limit;
	leave_marks(10000);
	CHECK(getrlimit(RLIMIT_FSIZE, &limit) == 0);
	limit.rlim_cur = 1000;
	CHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
	leave_marks(10000);
}

RUN_SCENARIOS(SCENARIO(fork_in_handler), SCENARIO(exec_beside_new_threads),
	      SCENARIO(lower_size_limit), SCENARIO(marks), SCENARIO(forks), SCENARIO(spawns),
	      SCENARIO(execs), SCENARIO(daemonize), SCENARIO(fail_to_daemonize),
	      SCENARIO(drop_rights), SCENARIO(many_children), SCENARIO(no_descriptors),
	      SCENARIO(around_command))
