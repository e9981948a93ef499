#include "cli/launch/relay.h"
#include "base/system.h"
#include "cli/base/memory.h"
#include "writer/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

/* Below it, a signal that is already pending is not queued again. libc's SIGRTMIN is higher. */
enum { FIRST_QUEUED_SIGNAL = 32 };
enum { NO_SUCH_GROUP = INT32_MAX };

static const uint64_t all_signals = UINT64_MAX;

uint64_t relay_block_signals(void)
{
	uint64_t before = 0;
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &all_signals, &before, KERNEL_SIGSET_SIZE);
	return before;
}

void relay_set_mask(uint64_t mask)
{
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, NULL, KERNEL_SIGSET_SIZE);
}

void relay_take_default_action(int number)
{
	signal(number, SIG_DFL);
	kill(getpid(), number);
	relay_set_mask(~(UINT64_C(1) << (number - 1)));
	relay_block_signals();
}

int relay_start(struct relay *relay, pid_t command, char *title_end)
{
	sigset_t all;
	memset(&all, 0xff, sizeof all);
	*relay = (struct relay){.command = command,
				.signal_fd = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC)};
	if (relay->signal_fd < 0)
		return -errno;
	relay->witness = witness_start(command, relay->signal_fd, title_end);
	return 0;
}

void relay_end(struct relay *relay)
{
	witness_end(&relay->witness);
	close(relay->signal_fd);
	free(relay->witnessed.items);
}

/* The kernel signals a group under the lock of its task list, which setpgid() waits for
 * even if it then fails. So afterwards, what has reached one member has reached all. */
static void await_group_signals(void)
{
	setpgid(0, NO_SUCH_GROUP);
}

/* Whether the witness had the same signal from the same sender. Of ordinary signals that
 * come close together it may have kept fewer than we, so only a queued one is used up. */
static bool was_witnessed(struct signal_list *witnessed, const struct signalfd_siginfo *signal)
{
	for (size_t i = 0; i < witnessed->count; i++) {
		struct signalfd_siginfo *other = &witnessed->items[i];
		if (other->ssi_signo != signal->ssi_signo || other->ssi_code != signal->ssi_code ||
		    other->ssi_pid != signal->ssi_pid)
			continue;
		if (signal->ssi_signo >= FIRST_QUEUED_SIGNAL)
			*other = witnessed->items[--witnessed->count];
		return true;
	}
	return false;
}

/* With a value, the sender may be named too, so the command sees the true one. */
static void send_copy(pid_t to, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;
	siginfo_t info = {.si_signo = number, .si_code = SI_QUEUE};
	info.si_pid = (pid_t)signal->ssi_pid;
	info.si_uid = signal->ssi_uid;
	info.si_ptr = (void *)(uintptr_t)signal->ssi_ptr;
	if (signal->ssi_code != SI_QUEUE || SYSTEM(rt_sigqueueinfo, to, number, &info) < 0)
		kill(to, number);
}

/* Gives the terminal to `heir`, unless that is 0, if the group `holder` has it. */
static bool terminal_is_held_by(pid_t holder, pid_t heir)
{
	int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (terminal < 0)
		return false;
	bool is_held = tcgetpgrp(terminal) == holder;
	if (is_held && heir)
		tcsetpgrp(terminal, heir);
	close(terminal);
	return is_held;
}

/* A command that starts a group of its own, as a shell or timeout(1) does, has left ours.
 * In our place it would have led this very group, and stayed. */
static bool command_has_left_our_group(const struct relay *relay)
{
	return getpgrp() == getpid() && getpgid(relay->command) == relay->command;
}

static void pass_to_own_group(const struct relay *relay, int number)
{
	if (number == SIGCONT && relay->had_terminal)
		terminal_is_held_by(getpgrp(), relay->command);
	kill(-relay->command, number);
}

static bool is_meant_for_us(const struct relay *relay, const struct signalfd_siginfo *signal)
{
	bool is_from_process = signal->ssi_code <= SI_USER;
	pid_t sender = (pid_t)signal->ssi_pid;
	if (!is_from_process)
		return signal->ssi_signo == SIGCHLD;
	return sender == getpid() || (sender && sender == relay->witness.pid);
}

static void pass_on(const struct relay *relay, const struct signalfd_siginfo *signal,
		    bool went_to_group)
{
	bool is_from_command =
		signal->ssi_code <= SI_USER && (pid_t)signal->ssi_pid == relay->command;
	if (went_to_group) {
		if (command_has_left_our_group(relay))
			pass_to_own_group(relay, (int)signal->ssi_signo);
	} else if (!is_from_command) {
		send_copy(relay->command, signal);
	} else if (relay->witness.socket >= 0 && getppid() > 0) {
		/* It meant its parent, as a server does that says it is ready. */
		send_copy(getppid(), signal);
	}
}

/* A group's signal that we read in one round is reported in that round or the one before. */
static void run_round(struct relay *relay)
{
	struct signal_list ours = {0}, earlier = relay->witnessed;
	struct signalfd_siginfo signal;
	await_group_signals();
	while (read(relay->signal_fd, &signal, sizeof signal) > 0)
		if (!is_meant_for_us(relay, &signal))
			ARRAY_APPEND(ours.items, ours.count, signal);
	relay->witnessed = (struct signal_list){0};
	if (ours.count || witness_needs_collecting(&relay->witness)) {
		await_group_signals();
		witness_collect(&relay->witness, &relay->witnessed);
	}
	for (size_t i = 0; i < ours.count; i++)
		pass_on(relay, &ours.items[i],
			was_witnessed(&earlier, &ours.items[i]) ||
				was_witnessed(&relay->witnessed, &ours.items[i]));
	free(ours.items);
	free(earlier.items);
}

/* To stop would discard it. */
static bool continuation_is_pending(void)
{
	sigset_t pending;
	return sigpending(&pending) == 0 && sigismember(&pending, SIGCONT);
}

void relay_pass_on(struct relay *relay)
{
	do
		run_round(relay);
	while (continuation_is_pending());
}

void relay_await(const struct relay *relay, int64_t deadline_ns)
{
	/* Reports that the next round does not match are of signals to the witness alone. */
	if (relay->witnessed.count)
		return;
	int64_t left_ns = deadline_ns - clock_read(CLOCK_MONOTONIC);
	struct timespec left = {left_ns / 1000000000, left_ns % 1000000000};
	struct pollfd sources[] = {{relay->signal_fd, POLLIN, 0},
				   {relay->witness.socket, POLLIN, 0}};
	if (!deadline_ns || left_ns > 0)
		ppoll(sources, COUNT_OF(sources), deadline_ns ? &left : NULL, NULL);
}

void relay_stop(struct relay *relay, int number, int64_t deadline_ns)
{
	relay->had_terminal =
		command_has_left_our_group(relay) && terminal_is_held_by(relay->command, 0);
	if (witness_watch(&relay->witness, deadline_ns) && !continuation_is_pending())
		relay_take_default_action(number);
}
