/* Calls whose recorded values the tests know. */
// flags: -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -D_FILE_OFFSET_BITS=64
#include "include/ovnitrace.h"
#include "tests/programs/scenario.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

/* The compiler turns these into open64, __open64_2, pwrite64, __read_chk and so on. */
static void aliases(void)
{
	volatile int read_only = O_RDONLY;
	volatile size_t size = 3;
	char text[8];
	struct stat file;
	int fd = open("data", O_WRONLY | O_CREAT, 0600);
	CHECK(pwrite(fd, "abc", 3, 5000000000) == 3 && ftruncate(fd, 3) == 0);
	fd = open("data", read_only);
	CHECK(read(fd, text, size) == 3 && pread(fd, text, size, 1) == 2);
	CHECK(stat("data", &file) == 0 && (file.st_mode & 0777) == 0600);
	CHECK(rename("data", "moved") == 0 && open("data", read_only) == -1);
}

#if defined(__x86_64__)
int old_stat(int version, const char *path, struct stat *file);
int old_signal(pthread_cond_t *condition);
int old_destroy(pthread_cond_t *condition);
__asm__(".symver old_stat, __xstat@GLIBC_2.2.5\n"
	".symver old_signal, pthread_cond_signal@GLIBC_2.2.5\n"
	".symver old_destroy, pthread_cond_destroy@GLIBC_2.2.5");

static void old_versions(void)
{
	struct stat file;
	CHECK(old_stat(1, "/", &file) == 0);
	/* The old body keeps a pointer there; the new one would leave it zero. */
	pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	CHECK(old_signal(&condition) == 0 && condition.__align != 0);
	old_destroy(&condition);
}
#else
#define old_versions NULL
#endif

static void sockets(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof address;
	int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(bind(server, &address, size) == 0 && listen(server, 1) == 0);
	CHECK(getsockname(server, &address, &size) == 0 && connect(client, &address, size) == 0);
	printf("%d\n", ntohs(address.sin_port));
	char text[16];
	CHECK(send(client, "SECRET-DATA", 11, 0) == 11);
	CHECK(recv(accept(server, NULL, NULL), text, sizeof text, 0) == 11);
}

static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;

static void *pass_gate(void *unused)
{
	pthread_mutex_lock(&gate);
	pthread_mutex_unlock(&gate);
	return unused;
}

/* 100 free locks, then one that is held. Prints the holder's tid. */
static void locks(void)
{
	for (int i = 0; i < 99; i++)
		pass_gate(NULL);
	pthread_mutex_lock(&gate);
	pthread_t waiter = start_thread(pass_gate, NULL);
	while (__atomic_load_n(&gate.__data.__lock, __ATOMIC_RELAXED) != 2)
		continue;
	pthread_mutex_unlock(&gate);
	join_thread(waiter);
	printf("%d\n", gettid());
}

static void mixed(void)
{
	int word = 0;
	leave_marks(1);
	void *volatile block = malloc(77);
	free(block);
	CHECK(access("/", F_OK) == 0 && poll(NULL, 0, 0) == 0 && usleep(2000) == 0);
	CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL) == -1);
	CHECK(syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1) == 0);
	pass_gate(NULL);
}

static void paused(void)
{
	leave_marks(10000);
	ovnitrace_pause();
	leave_marks(10000);
	ovnitrace_resume();
	ovnitrace_begin("tail");
	leave_marks(1);
	ovnitrace_end();
}

static long long now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Each pwrite's offset is the kernel's clock just before it, and so just after the last. */
static void clock_readings(void)
{
	for (long long end_ns = now_ns() + 50000000, count = 0; now_ns() < end_ns || count < 30000;
	     count++)
		CHECK(pwrite(-1, "", 0, now_ns()) == -1);
}

/* Reads on both sides of each limit of the short form, and prints what dump must show.
 * The calls before them get the tracer onto its quickest path. */
static void offsets(void)
{
	static char bytes[4 << 20];
	static const size_t sizes[] = {0, 1, sizeof bytes - 1, sizeof bytes};
	static const off_t places[] = {-1, 0, 1, (1LL << 40) - 1, 1LL << 40};
	int fds[] = {open("/dev/zero", O_RDONLY), open("/dev/null", O_RDONLY), -1};
	for (long long end_ns = now_ns() + 10000000, count = 0; now_ns() < end_ns || count < 10000;
	     count++)
		fsync(-1);
	for (int i = 0; i < 3 * 4 * 5; i++) {
		int fd = fds[i % 3];
		size_t size = sizes[i / 3 % 4];
		off_t at = places[i / 12];
		printf("%d %zu %lld %zd\n", fd, size, (long long)at, pread(fd, bytes, size, at));
	}
}

static void peeks(void)
{
	static char data[1000];
	int ends[2];
	struct mmsghdr message = {
		.msg_hdr = {.msg_iov = &(struct iovec){data, sizeof data}, .msg_iovlen = 1}};
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && send(ends[0], data, 700, 0) == 700);
	CHECK(recv(ends[1], data, sizeof data, MSG_PEEK) == 700);
	CHECK(recvfrom(ends[1], data, sizeof data, MSG_PEEK | MSG_DONTWAIT, NULL, NULL) == 700);
	CHECK(recvmsg(ends[1], &message.msg_hdr, MSG_PEEK) == 700);
	CHECK(recvmmsg(ends[1], &message, 1, MSG_PEEK, NULL) == 1);
	CHECK(recv(ends[1], data, sizeof data, 0) == 700);
}

static void blocks(void)
{
	void *first = malloc(77), *aligned = NULL;
	printf("malloc %p\n", first);
	void *second = realloc(first, 78);
	printf("realloc %p\n", second);
	printf("mmap %p\n", mmap(NULL, 79, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
	CHECK(posix_memalign(&aligned, 64, 80) == 0);
	free(aligned);
	free(second);
}

RUN_SCENARIOS(SCENARIO(peeks), SCENARIO(blocks), SCENARIO(aliases), SCENARIO(old_versions),
	      SCENARIO(sockets), SCENARIO(locks), SCENARIO(mixed), SCENARIO(paused),
	      SCENARIO(clock_readings), SCENARIO(offsets))
