/* Threads, children, phases and sockets, each used well and badly. */
#include "scenes.h"
#include "writer/format/record.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

__attribute__((weak)) void ovnitrace_phase(int change, const char *name);

static sem_t started, released;
static pid_t worker_tid;

static void write_times(int count)
{
	int fd = open("/dev/null", O_WRONLY);
	while (count--)
		CHECK(write(fd, "x", 1) == 1);
	CHECK(close(fd) == 0);
}

static void *work(void *unused)
{
	worker_tid = gettid();
	write_times(3);
	CHECK(sem_post(&started) == 0 && sem_wait(&released) == 0);
	return unused;
}

/* The thread has made its writes before it gets its name. */
static pthread_t start_worker(void)
{
	pthread_t thread;
	CHECK(sem_init(&started, 0, 0) == 0 && sem_init(&released, 0, 0) == 0);
	CHECK(pthread_create(&thread, NULL, work, NULL) == 0); // here: create
	CHECK(sem_wait(&started) == 0 && pthread_setname_np(thread, "worker-1") == 0);
	return thread;
}

static void let_worker_end(void)
{
	CHECK(sem_post(&released) == 0);
	while (syscall(SYS_tgkill, getpid(), worker_tid, 0) == 0)
		sched_yield();
}

static void joined(void)
{
	pthread_t thread = start_worker();
	write_times(2);
	CHECK(sem_post(&released) == 0 && pthread_join(thread, NULL) == 0);
}

static void detached(void)
{
	CHECK(pthread_detach(start_worker()) == 0);
	let_worker_end();
}

static void never_joined(void)
{
	start_worker();
	let_worker_end();
}

static void left_running(void)
{
	start_worker();
}

static void killed(void)
{
	start_worker();
	CHECK(raise(SIGKILL) == 0);
}

static void slow(void)
{
	struct timespec until;
	CHECK(sem_init(&released, 0, 0) == 0 && clock_gettime(CLOCK_MONOTONIC, &until) == 0);
	until.tv_nsec += 300000000;
	until.tv_sec += until.tv_nsec / 1000000000;
	until.tv_nsec %= 1000000000;
	CHECK(sem_clockwait(&released, CLOCK_MONOTONIC, &until) != 0); // here: slow
}

static void phases(void)
{
	write_times(1);
	ovnitrace_phase(PHASE_BEGIN, "load");
	write_times(2);
	ovnitrace_phase(PHASE_BEGIN, "parse");
	write_times(4);
	ovnitrace_phase(PHASE_END, "parse");
	ovnitrace_phase(PHASE_END, "load");
	ovnitrace_phase(PHASE_BEGIN, "serve");
	joined();
	ovnitrace_phase(PHASE_END, "serve");
}

static void paused(void)
{
	phases();
	ovnitrace_phase(PHASE_PAUSE, "");
	write_times(1);
	ovnitrace_phase(PHASE_RESUME, "");
}

static void child_awaited(void)
{
	int fd = open("/dev/null", O_RDONLY);
	pid_t child = fork();
	if (child == 0)
		exit(0);
	CHECK(waitpid(child, NULL, 0) == child && close(fd) == 0);
}

static void child_leaks(void)
{
	if (fork() == 0) {
		CHECK(open("/dev/null", O_RDONLY) >= 0);
		exit(0);
	}
	CHECK(wait(NULL) > 0);
}

/* The child lives until its standard input ends. */
static void child_left(void)
{
	int ready[2];
	char byte;
	CHECK(pipe(ready) == 0);
	if (fork() == 0) { // here: fork
		CHECK(write(ready[1], "x", 1) == 1);
		_exit(read(STDIN_FILENO, &byte, 1) != 0);
	}
	CHECK(read(ready[0], &byte, 1) == 1);
}

static void local_sockets(void)
{
	int ends[2];
	struct addrinfo *found, hints = {.ai_flags = AI_NUMERICHOST};
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && send(ends[0], "x", 1, 0) == 1);
	CHECK(close(socket(AF_INET, SOCK_STREAM, 0)) == 0);
	CHECK(getaddrinfo("127.0.0.1", NULL, &hints, &found) == 0);
	freeaddrinfo(found);
}

/* It connects to a port of its own on which nothing listens. */
static void refused(void)
{
	struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
	socklen_t size = sizeof address;
	int port = socket(AF_INET, SOCK_STREAM, 0), fd = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(bind(port, (void *)&address, size) == 0);
	CHECK(getsockname(port, (void *)&address, &size) == 0);
	CHECK(connect(fd, (void *)&address, size) != 0); // here: connect
}

/* The flag keeps libc from asking any server. */
static void look_up(void)
{
	struct addrinfo *found, hints = {.ai_flags = AI_NUMERICHOST};
	CHECK(getaddrinfo("host.invalid", NULL, &hints, &found) != 0);
}

SCENES(SCENE(joined), SCENE(detached), SCENE(never_joined), SCENE(left_running), SCENE(killed),
       SCENE(slow), SCENE(phases), SCENE(paused), SCENE(child_awaited), SCENE(child_leaks),
       SCENE(child_left), SCENE(local_sockets), SCENE(refused), SCENE(look_up))
