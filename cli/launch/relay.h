/* Gives the command, once, each signal that it would have had in the place of `run`. */
#pragma once

#include "cli/launch/witness.h"

struct relay {
	pid_t command;
	int signal_fd;
	struct witness witness;
	/* What the witness had in the last round. Our own copy may be yet to read. */
	struct signal_list witnessed;
	/* The command's own group had the terminal when it stopped. */
	bool had_terminal;
};

/* Blocks every signal, also those that libc keeps for itself. Returns the mask before. */
uint64_t relay_block_signals(void);
void relay_set_mask(uint64_t mask);

/* Signals must be blocked. The witness overwrites our arguments, up to `title_end`.
 * Returns 0, or a negative errno. */
int relay_start(struct relay *relay, pid_t command, char *title_end);

/* Waits for a signal, which may be SIGCHLD, or until `deadline_ns` if that is not 0. */
void relay_await(const struct relay *relay, int64_t deadline_ns);

/* Takes every pending signal, SIGCHLD too. */
void relay_pass_on(struct relay *relay);

/* Stops this process as the command has stopped. Returns when either is continued,
 * or at the deadline. */
void relay_stop(struct relay *relay, int number, int64_t deadline_ns);

/* Signals stay blocked. */
void relay_end(struct relay *relay);

/* Takes a blocked signal as if it were at its default action: stops, or dies. */
void relay_take_default_action(int number);
