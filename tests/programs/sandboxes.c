/* Restricts itself in the named way. Calls fsync 10 times before, and 10,000 times after. */
// needs: libseccomp
#include "tests/programs/scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { BEFORE = 10, AFTER = 10000, WORKERS = 8 };

#define KILL SCMP_ACT_KILL_PROCESS

static char *const true_command[] = {"true", NULL};

static scmp_filter_ctx begin_filter(uint32_t otherwise)
{
	leave_marks(BEFORE);
	return seccomp_init(otherwise);
}

static void add_named(scmp_filter_ctx filter, uint32_t action, char **names)
{
	for (; *names; names++)
		CHECK(!seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(*names), 0));
}

static void run_true(char *const *environment)
{
	pid_t child = fork();
	if (child == 0)
		execve("/bin/true", true_command, environment);
	await_exit(child, 0);
}

/* In a second thread, in a child, and in another program. */
static void go_on(void)
{
	join_thread(start_thread(leave_marks_in_thread, (void *)AFTER));
	run_true(environ);
}

static void denies(void)
{
	scmp_filter_ctx filter = begin_filter(SCMP_ACT_ALLOW);
	add_named(filter, KILL, arguments);
	CHECK(seccomp_load(filter) == 0);
	go_on();
}

/* What containers and service managers forbid. */
static void hardens(void)
{
	scmp_filter_ctx filter = begin_filter(SCMP_ACT_ALLOW);
	add_named(filter, KILL,
		  (char *[]){"ptrace", "mount", "unshare", "setns", "perf_event_open", "bpf",
			     "keyctl", "reboot", "userfaultfd", NULL});
	const int both = PROT_WRITE | PROT_EXEC;
	CHECK(!seccomp_rule_add(filter, KILL, SCMP_SYS(ioctl), 1,
				SCMP_A1(SCMP_CMP_EQ, TIOCSTI, 0)));
	CHECK(!seccomp_rule_add(filter, KILL, SCMP_SYS(prctl), 1,
				SCMP_A0(SCMP_CMP_EQ, PR_SET_MM, 0)));
	CHECK(!seccomp_rule_add(filter, KILL, SCMP_SYS(mmap), 1,
				SCMP_A2(SCMP_CMP_MASKED_EQ, both, both)));
	CHECK(!seccomp_rule_add(filter, KILL, SCMP_SYS(mprotect), 1,
				SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, PROT_EXEC)));
	CHECK(seccomp_load(filter) == 0);
	go_on();
}

static void denies_creation(void)
{
	scmp_filter_ctx filter = begin_filter(SCMP_ACT_ALLOW);
	CHECK(!seccomp_rule_add(filter, KILL, SCMP_SYS(openat), 1,
				SCMP_A2(SCMP_CMP_MASKED_EQ, O_CREAT, O_CREAT)));
	CHECK(seccomp_load(filter) == 0);
	go_on();
}

static void denies_high_descriptors(void)
{
	scmp_filter_ctx filter = begin_filter(SCMP_ACT_ALLOW);
	CHECK(!seccomp_rule_add(filter, KILL, SCMP_SYS(pwritev), 1, SCMP_A0(SCMP_CMP_GT, 2, 0)));
	CHECK(seccomp_load(filter) == 0);
	go_on();
}

static struct sock_fprog *no_directories(void)
{
	static struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mkdirat, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	static struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
	leave_marks(BEFORE);
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	return &filter;
}

static void by_prctl(void)
{
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, no_directories()) == 0);
	go_on();
}

static void by_raw_prctl(void)
{
	CHECK(syscall(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, no_directories()) == 0);
	go_on();
}

/* A shell, or Python, hands on the copy of the environment that it made at its start. */
static void passes_old_environment(void)
{
	char **old = environ;
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, no_directories()) == 0);
	run_true(old);
	pid_t child;
	CHECK(posix_spawn(&child, "/bin/true", NULL, NULL, true_command, old) == 0);
	await_exit(child, 0);
	syscall(SYS_execve, "/bin/sh", (char *[]){"sh", "-c", "/bin/true && /bin/true", NULL}, old);
	CHECK(!"the shell runs");
}

static void in_vfork_child(void)
{
	struct sock_fprog *filter = no_directories();
	// NOLINTBEGIN(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
	pid_t child = vfork();
	if (child == 0) {
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) == 0)
			execv("/bin/true", true_command);
		_exit(1);
	}
	// NOLINTEND(clang-analyzer-*.vfork,clang-analyzer-unix.Vfork)
	await_exit(child, 0);
	leave_marks(AFTER);
}

static void strictly(void)
{
	leave_marks(BEFORE);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
	for (int i = 0; i < AFTER; i++)
		CHECK(write(STDOUT_FILENO, "", 0) == 0);
	syscall(SYS_exit, 0);
}

static sem_t begun;
static int go[2], done[2];

/* Its read is slow enough for a stack, and the others fill rings. */
static void *work_through_filter(void *is_busy)
{
	char byte;
	sem_post(&begun);
	if (!is_busy)
		CHECK(read(go[0], &byte, 1) == 1);
	for (int i = 0; i < 10 * AFTER; i++)
		fdatasync(-1);
	CHECK(write(done[1], "", 1) == 1);
	for (;;)
		CHECK(read(done[1], &byte, 1) < 0);
}

static void on_all_threads(void)
{
	scmp_filter_ctx filter = begin_filter(KILL);
	add_named(filter, SCMP_ACT_ALLOW,
		  (char *[]){"read", "write", "fdatasync", "futex", "exit_group", NULL});
	CHECK(!seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1));
	CHECK(!pipe(go) && !pipe(done) && !sem_init(&begun, 0, 0));
	for (long i = 0; i < WORKERS; i++) {
		start_thread(work_through_filter, (void *)(i % 2));
		CHECK(sem_wait(&begun) == 0);
	}
	CHECK(seccomp_load(filter) == 0);
	char bytes[WORKERS] = "";
	CHECK(write(go[1], bytes, WORKERS) == WORKERS);
	for (int i = 0; i < WORKERS; i++)
		CHECK(read(done[0], bytes, 1) == 1);
	_exit(0);
}

static void *mark_without_counter(void *unused)
{
	if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) < 0)
		_exit(77);
	leave_marks(AFTER);
	join_thread(start_thread(leave_marks_in_thread, (void *)AFTER));
	pid_t child = fork();
	if (child == 0) {
		leave_marks(AFTER);
		_exit(0);
	}
	await_exit(child, 0);
	return unused;
}

/* After enough calls for the tracer's clock to have moved to the counter. */
static void without_counter(void)
{
	leave_marks(10 * AFTER);
	join_thread(start_thread(mark_without_counter, NULL));
}

RUN_SCENARIOS(SCENARIO(denies), SCENARIO(hardens), SCENARIO(denies_creation),
	      SCENARIO(denies_high_descriptors), SCENARIO(by_prctl), SCENARIO(by_raw_prctl),
	      SCENARIO(passes_old_environment), SCENARIO(in_vfork_child), SCENARIO(strictly),
	      SCENARIO(on_all_threads), SCENARIO(without_counter))
