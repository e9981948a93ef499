/* The least that a process and a thread can cost: the directories and files that
 * the ovni format demands, each written once, and no tracing at all.
 *
 * With FLOOR_SERVES set, it adds the system calls that ovnitrace's promises need,
 * each in its cheapest form: see serve(), run_thread() and open(). */
#include "tests/programs/check.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { RING_SIZE = 256 << 10, EVENTS_SIZE = 88, METADATA_SIZE = 332, TEXT_SIZE = 4096 };
/* With the names of the calls, for Paraver. */
enum { LABELLED_METADATA_SIZE = 5900, OUT_OF_THE_WAY = 60 };

static int process_directory;
static char process_path[64];
static bool serves, has_threads;

/* Another thread may count on the lowest free number. */
static int open_aside(int directory, const char *name, int flags)
{
	int fd = openat(directory, name, flags, S_IRUSR | S_IWUSR);
	CHECK(fd >= 0);
	if (!serves || !has_threads)
		return fd;
	int moved = fcntl(fd, F_DUPFD, OUT_OF_THE_WAY);
	CHECK(moved >= 0 && close(fd) == 0);
	return moved;
}

static int enter(int parent, const char *name)
{
	CHECK(mkdirat(parent, name, S_IRWXU) == 0 || errno == EEXIST);
	return open_aside(parent, name, O_PATH);
}

static void write_file(int directory, const char *path, size_t size)
{
	static const char zeros[LABELLED_METADATA_SIZE];
	int fd = open_aside(directory, path, O_WRONLY | O_CREAT);
	CHECK(pwrite(fd, zeros, size, 0) == (ssize_t)size && close(fd) == 0);
}

static void write_stream(size_t metadata_size)
{
	char name[96];
	snprintf(name, sizeof name, "%sthread.%d", serves ? process_path : "", gettid());
	int stream = enter(serves ? AT_FDCWD : process_directory, name);
	/* No write may fill the disk, or raise SIGXFSZ. */
	if (serves)
		CHECK(fstatfs(stream, &(struct statfs){0}) == 0 &&
		      getrlimit(RLIMIT_FSIZE, &(struct rlimit){0}) == 0);
	write_file(stream, "stream.obs", EVENTS_SIZE);
	write_file(stream, "stream.json", metadata_size);
	CHECK(close(stream) == 0);
}

static void read_file(int directory, const char *path)
{
	char text[TEXT_SIZE];
	int fd = openat(directory, path, O_RDONLY);
	CHECK(fd >= 0 && read(fd, text, sizeof text) > 0 && close(fd) == 0);
}

static void ask_real_name(int fd)
{
	char link[32], name[256];
	snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
	CHECK(readlink(link, name, sizeof name) > 0);
}

/* Sparse, which is cheaper than any ring that is safe on a full disk. */
static void map_ring(void)
{
	int fd = openat(process_directory, "rings", O_RDWR | O_CREAT, S_IRUSR | S_IWUSR);
	CHECK(fd >= 0 && flock(fd, LOCK_SH) == 0 && ftruncate(fd, RING_SIZE) == 0);
	char *ring = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(ring != MAP_FAILED && madvise(ring, RING_SIZE, MADV_RANDOM) == 0 && close(fd) == 0);
	*ring = 1;
}

static void watch_signals(void)
{
	for (int number = 1; number <= SIGRTMAX; number++) {
		bool is_harmless = (number >= SIGCHLD && number <= SIGURG) || number == SIGWINCH;
		if (!is_harmless)
			sigaction(number, &(struct sigaction){.sa_handler = _exit}, NULL);
	}
}

static void list_descriptors(void)
{
	char entries[1024] __attribute__((aligned(8))), target[256];
	int listing = openat(AT_FDCWD, "/proc/self/fd", O_RDONLY);
	ssize_t size = getdents64(listing, entries, sizeof entries);
	CHECK(size > 0);
	for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
		const char *name = ((struct dirent64 *)(entries + at))->d_name;
		CHECK(*name == '.' || readlinkat(listing, name, target, sizeof target) > 0);
	}
	CHECK(close(listing) == 0);
}

static int name_library(struct dl_phdr_info *library, size_t size, void *unused)
{
	(void)size, (void)unused;
	if (*library->dlpi_name != '/' || strstr(library->dlpi_name, "/libfiles") ||
	    library->dlpi_addr == getauxval(AT_BASE))
		return 0;
	int fd = open_aside(AT_FDCWD, library->dlpi_name, O_PATH);
	ask_real_name(fd);
	return close(fd);
}

static void hook_stdio(void)
{
	char *table = dlsym(RTLD_NEXT, "_IO_file_jumps");
	char *page = table - (uintptr_t)table % getauxval(AT_PAGESZ);
	CHECK(table && mprotect(page, 1, PROT_READ | PROT_WRITE) == 0);
	*(volatile char *)table = *table;
	/* Some versions of glibc have the table among their variables, so the page stays writable.
	 */
}

static void notice_forks(void)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(page != MAP_FAILED && madvise(page, 1, MADV_WIPEONFORK) == 0);
	*page = 1;
}

/* Events outlive a kill, Ctrl-C finishes the trace, stdio is traced, files and code have names,
 * a raw fork is noticed, and a later process can join the trace's time line from any namespace. */
static void serve(int loom)
{
	serves = true;
	map_ring();
	watch_signals();
	hook_stdio();
	notice_forks();
	list_descriptors();
	CHECK(dl_iterate_phdr(name_library, NULL) == 0);
	char text[256];
	CHECK(readlink("/proc/self/exe", text, sizeof text) > 0);
	CHECK(stat("/proc/self/ns/pid", &(struct stat){0}) == 0);
	read_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id");
	if (faccessat(loom, "origin", F_OK, 0) != 0)
		write_file(loom, "origin", METADATA_SIZE);
}

static __attribute__((constructor)) void start(void)
{
	int loom = enter(enter(AT_FDCWD, "trace"), "loom.floor");
	snprintf(process_path, sizeof process_path, "trace/loom.floor/proc.%d/", getpid());
	process_directory = enter(loom, strstr(process_path, "proc."));
	if (getenv("FLOOR_SERVES"))
		serve(loom);
}

static __attribute__((destructor)) void finish(void)
{
	write_stream(serves ? LABELLED_METADATA_SIZE : METADATA_SIZE);
	if (serves) {
		/* For leaked descriptors, and the peak of memory. */
		list_descriptors();
		read_file(AT_FDCWD, "/proc/self/status");
		CHECK(unlinkat(process_directory, "rings", 0) == 0);
	}
}

/* The compiler opens its headers so. */
int open(const char *path, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	int fd = openat(AT_FDCWD, path, flags, flags & O_CREAT ? va_arg(rest, int) : 0);
	va_end(rest);
	if (serves && fd >= 0)
		ask_real_name(fd);
	return fd;
}

/* The workloads start every thread with the same routine. */
static void *(*thread_routine)(void *);

/* No handler may run while a thread gets or gives up its ring. */
static void guard(void (*work)(void))
{
	sigset_t all, before;
	CHECK(sigfillset(&all) == 0 && pthread_sigmask(SIG_SETMASK, &all, &before) == 0);
	work();
	CHECK(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
}

static void ask_name(void)
{
	char name[16];
	CHECK(prctl(PR_GET_NAME, name) == 0);
}

static void end_thread(void)
{
	if (serves) {
		ask_name();
		CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0}) == 0);
	}
	write_stream(METADATA_SIZE);
}

static void *run_thread(void *argument)
{
	if (serves)
		guard(ask_name);
	void *result = thread_routine(argument);
	if (serves)
		guard(end_thread);
	else
		end_thread();
	return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
		   void *argument)
{
	static __typeof__(pthread_create) *next;
	if (!next)
		next = dlsym(RTLD_NEXT, "pthread_create");
	thread_routine = routine;
	has_threads = true;
	return next(thread, attributes, run_thread, argument);
}
