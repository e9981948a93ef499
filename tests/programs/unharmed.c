/* What a program could notice of a careless tracer. Each scenario also passes untraced. */
// flags: -Wno-nonnull -Wno-deprecated-declarations
#include "tests/programs/scenario.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static void errno_stays(void)
{
	CHECK(errno == 0);
	for (int i = 0; i < 20000; i++) {
		errno = EDOM;
		CHECK(access("/", F_OK) == 0 && errno == EDOM);
		CHECK(fsync(-1) == -1 && errno == EBADF);
	}
	errno = EDOM;
	CHECK(usleep(2000) == 0 && errno == EDOM);
}

static void bad_pointers(void)
{
	long page = sysconf(_SC_PAGESIZE);
	char *area =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(area != MAP_FAILED && mprotect(area + page, page, PROT_NONE) == 0);
	void *bad = area + page;
	char *endless = memset(area + page - 8, 'x', 8), link[8];
	struct stat file;
	CHECK(open(bad, O_RDONLY) == -1 && errno == EFAULT);
	CHECK(stat(endless, &file) == -1 && errno == EFAULT);
	CHECK(readlink(bad, link, 0) == -1 && errno == EINVAL);
	CHECK(rename("/missing/file", bad) == -1);
	CHECK(connect(-1, bad, 16) == -1 && errno == EBADF);
	CHECK(accept(-1, bad, bad) == -1 && errno == EBADF);
	CHECK(writev(2, bad, 1) == -1 && errno == EFAULT);
	CHECK(nanosleep(bad, NULL) == -1 && errno == EFAULT);
	CHECK(execv(bad, bad) == -1 && errno == EFAULT);
	CHECK(execv("/bin/true", bad) == -1 && errno == EFAULT);
	CHECK(closedir(NULL) == -1 && errno == EINVAL); // NOLINT(clang-analyzer-core.*)
}

static int count_entries(const char *path)
{
	DIR *directory = opendir(path);
	int count = 0;
	CHECK(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

static void footprint(void)
{
	leave_marks(20000);
	usleep(2000);
	printf("%d descriptors, %d threads\n", count_entries("/proc/self/fd"),
	       count_entries("/proc/self/task"));
}

static void own_files_stay_clean(void)
{
	closefrom(3);
	int first = open("first", O_RDWR | O_CREAT, 0600),
	    second = open("second", O_RDWR | O_CREAT, 0600);
	CHECK(first == 3 && second == 4 && pwrite(first, "text", 4, 0) == 4);
	join_thread(start_thread(leave_marks_in_thread, (void *)10000));
	CHECK(lseek(first, 0, SEEK_CUR) == 0 && lseek(second, 0, SEEK_END) == 0);
}

static void dlerror_stays(void)
{
	CHECK(!dlopen("missing.so", RTLD_NOW));
	leave_marks(1);
	CHECK(dlerror());
}

static void ignore(int number)
{
	(void)number;
}

static void print_action(int number)
{
	struct sigaction action;
	if (sigaction(number, NULL, &action) == 0)
		printf("%d: %s %x %d\n", number,
		       action.sa_handler == SIG_DFL   ? "default"
		       : action.sa_handler == SIG_IGN ? "ignored"
		       : action.sa_handler == ignore  ? "own"
						      : "other",
		       action.sa_flags, sigismember(&action.sa_mask, SIGUSR2));
}

static void signal_actions(void)
{
	for (int number = 1; number <= SIGRTMAX; number++)
		print_action(number);
	CHECK(signal(SIGTERM, ignore) == SIG_DFL && signal(SIGTERM, SIG_DFL) == ignore);
	print_action(SIGTERM);
	CHECK(sigset(SIGTERM, ignore) == SIG_DFL);
	CHECK(sysv_signal(SIGUSR1, ignore) == SIG_DFL);
	print_action(SIGUSR1);
	raise(SIGUSR1);
	print_action(SIGUSR1);
	CHECK(signal(SIGABRT, ignore) == SIG_DFL);
	raise(SIGABRT);
	print_action(SIGABRT);
	leave_marks(1);
}

static void *die_holding(void *lock)
{
	CHECK(pthread_mutex_lock(lock) == 0);
	return NULL;
}

static void robust_mutex(void)
{
	pthread_mutexattr_t robust;
	pthread_mutex_t lock;
	pthread_mutexattr_init(&robust);
	pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&lock, &robust);
	join_thread(start_thread(die_holding, &lock));
	CHECK(pthread_mutex_lock(&lock) == EOWNERDEAD && pthread_mutex_unlock(&lock) == 0);
	for (int i = 0; i < 2; i++)
		CHECK(pthread_mutex_lock(&lock) == ENOTRECOVERABLE);
}

static sem_t holding;

static int hold_loader(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)object, (void)size, (void)unused;
	sem_post(&holding);
	return pause();
}

static void *enter_loader(void *unused)
{
	dl_iterate_phdr(hold_loader, NULL);
	return unused;
}

static void loader_is_busy(void)
{
	CHECK(sem_init(&holding, 0, 0) == 0);
	start_thread(enter_loader, NULL);
	CHECK(sem_wait(&holding) == 0);
	pid_t child = fork();
	usleep(2000);
	if (child != 0)
		await_exit(child, 0);
	_exit(0);
}

/* Nothing may flush this before the handler has run. */
static void write_directly(int status, void *unused)
{
	CHECK(write(1, "handler ", 8) == 8 && status == 0 && !unused);
}

static void output_order(void)
{
	on_exit(write_directly, NULL);
	printf("buffer\n");
}

static _Atomic int finished;

static void *close_everything(void *unused)
{
	while (!finished)
		for (int fd = 60; fd < 64; fd++)
			close(fd);
	return unused;
}

static void closes_blindly(void)
{
	pthread_t closer = start_thread(close_everything, NULL);
	leave_marks(100000);
	finished = 1;
	join_thread(closer);
}

/* Kills for one system call; then a child runs, and a program. */
static void key_numbers(void)
{
	CHECK(!pthread_getspecific(0));
	int count = 0;
	for (pthread_key_t key; count < atoi(arguments[0]) && !pthread_key_create(&key, NULL);
	     count++)
		CHECK(key == (pthread_key_t)count && !pthread_getspecific(key));
	printf("%d keys\n", count);
	join_thread(start_thread(leave_marks_in_thread, (void *)10));
}

/* As gdb does for a software watchpoint. */
static void single_steps(void)
{
	enum { STEP_LIMIT = 1000000 };
	pid_t child = fork();
	if (child == 0) {
		leave_marks(1);
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
			_exit(77);
		raise(SIGSTOP);
		leave_marks(1);
		_exit(raise(SIGSTOP));
	}
	int status, steps = 0;
	CHECK(waitpid(child, &status, 0) == child);
	if (WIFEXITED(status))
		exit(77);
	do
		CHECK(!ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) &&
		      syscall(SYS_wait4, child, &status, 0, NULL) == child);
	while (WSTOPSIG(status) == SIGTRAP && ++steps < STEP_LIMIT);
	CHECK(ptrace(PTRACE_DETACH, child, NULL, NULL) == 0);
	await_exit(child, 0);
	CHECK(steps < STEP_LIMIT);
}

RUN_SCENARIOS(SCENARIO(key_numbers), SCENARIO(single_steps), SCENARIO(closes_blindly),
	      SCENARIO(errno_stays), SCENARIO(bad_pointers), SCENARIO(footprint),
	      SCENARIO(own_files_stay_clean), SCENARIO(dlerror_stays), SCENARIO(signal_actions),
	      SCENARIO(robust_mutex), SCENARIO(loader_is_busy), SCENARIO(output_order))
