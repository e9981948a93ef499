#include "cli/launch/witness.h"
#include "base/system.h"
#include "base/task_status.h"
#include "cli/base/memory.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Not ours, or `pkill ovnitrace` would pass for a signal to the group. */
#define TITLE "sigwitness"

enum { WATCH_PERIOD_NS = 50000000, ANSWER_PATIENCE_MS = 50 };

struct request {
	enum { REQUEST_COLLECT, REQUEST_WATCH } kind;
	int64_t deadline_ns;
};

/* The witness makes its system calls directly: where `run` is itself traced, a call
 * of libc's would make it a process of that trace. */

static void report(int socket, const struct signalfd_siginfo *signal)
{
	SYSTEM(sendto, socket, signal, sizeof *signal, MSG_NOSIGNAL);
}

/* Only its parent is told when a process goes on, so this has to be asked again and again. */
static bool run_may_stay_stopped(pid_t command, int64_t deadline_ns)
{
	struct timespec now = {0};
	SYSTEM(clock_gettime, CLOCK_MONOTONIC, &now);
	if (deadline_ns && now.tv_sec * 1000000000LL + now.tv_nsec >= deadline_ns)
		return false;
	struct task_status status;
	return task_status_read(command, command, &status) &&
	       (status.state == 'T' || status.state == 't');
}

static _Noreturn void serve(int socket, int signal_fd, pid_t run, pid_t command)
{
	struct request request = {.kind = REQUEST_COLLECT};
	for (;;) {
		struct pollfd sources[] = {{socket, POLLIN, 0}, {signal_fd, POLLIN, 0}};
		struct timespec period = {0, WATCH_PERIOD_NS};
		SYSTEM(ppoll, sources, COUNT_OF(sources),
		       request.kind == REQUEST_WATCH ? &period : NULL);
		long size = SYSTEM(recvfrom, socket, &request, sizeof request, MSG_DONTWAIT);
		if (size <= 0 && size != -EAGAIN)
			break;
		struct signalfd_siginfo signal = {0};
		while (SYSTEM(read, signal_fd, &signal, sizeof signal) > 0)
			report(socket, &signal);
		if (size > 0 && request.kind == REQUEST_COLLECT)
			report(socket, &(struct signalfd_siginfo){0});
		if (request.kind == REQUEST_WATCH &&
		    !run_may_stay_stopped(command, request.deadline_ns))
			SYSTEM(kill, run, SIGCONT);
	}
	SYSTEM(kill, command, SIGKILL);
	for (;;)
		SYSTEM(exit_group, 0);
}

static void take_title(char *title_end)
{
	size_t room = (size_t)(title_end - program_invocation_name);
	memset(program_invocation_name, 0, room);
	if (room >= sizeof TITLE)
		memcpy(program_invocation_name, TITLE, sizeof TITLE);
	SYSTEM(prctl, PR_SET_NAME, TITLE);
	/* pidof also goes by /proc/PID/exe, which this hides. */
	SYSTEM(prctl, PR_SET_DUMPABLE, 0);
}

struct witness witness_start(pid_t command, int signal_fd, char *title_end)
{
	int sockets[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) < 0)
		return (struct witness){.socket = -1};
	pid_t run = getpid();
	/* With no signal at its end, a wait for any child does not reap it. */
	pid_t pid = (pid_t)SYSTEM(clone, 0);
	if (pid == 0) {
		take_title(title_end);
		SYSTEM(close, sockets[0]);
		SYSTEM(close, STDERR_FILENO);
		serve(sockets[1], signal_fd, run, command);
	}
	close(sockets[1]);
	if (pid > 0)
		return (struct witness){.pid = pid, .socket = sockets[0]};
	close(sockets[0]);
	return (struct witness){.socket = -1};
}

static bool ask(const struct witness *witness, struct request request)
{
	return send(witness->socket, &request, sizeof request, MSG_NOSIGNAL) > 0;
}

/* SIGSTOP to the group stops the witness too, and a SIGCONT may then come to us alone. */
static void await_answer(const struct witness *witness)
{
	while (poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, ANSWER_PATIENCE_MS) == 0) {
		siginfo_t stop = {0};
		waitid(P_PID, (id_t)witness->pid, &stop, WSTOPPED | WNOHANG | __WALL);
		if (stop.si_pid)
			kill(witness->pid, SIGCONT);
	}
}

bool witness_needs_collecting(const struct witness *witness)
{
	return witness->is_watching || poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, 0) > 0;
}

void witness_collect(struct witness *witness, struct signal_list *list)
{
	witness->is_watching = false;
	bool is_there = ask(witness, (struct request){.kind = REQUEST_COLLECT});
	while (is_there) {
		struct signalfd_siginfo signal;
		await_answer(witness);
		is_there = recv(witness->socket, &signal, sizeof signal, 0) > 0;
		if (is_there && !signal.ssi_signo)
			return;
		if (is_there)
			ARRAY_APPEND(list->items, list->count, signal);
	}
	witness_end(witness);
}

bool witness_watch(struct witness *witness, int64_t deadline_ns)
{
	return witness->is_watching = ask(witness, (struct request){REQUEST_WATCH, deadline_ns});
}

void witness_end(struct witness *witness)
{
	if (witness->socket < 0)
		return;
	kill(witness->pid, SIGKILL);
	waitpid(witness->pid, NULL, __WALL);
	close(witness->socket);
	witness->socket = -1;
}
