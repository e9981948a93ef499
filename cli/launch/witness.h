/* A second, idle process in the process group of `run` and its command.
 *
 * A signal does not say whether it was sent to one process or to its group. Only
 * the second kind also reaches the witness, which reports it. The witness also acts
 * when `run` cannot: while that is stopped, and once it has been killed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct signal_list {
	struct signalfd_siginfo *items;
	size_t count;
};

struct witness {
	pid_t pid;
	/* Readable when there is a report. Negative if there is no witness, or no longer. */
	int socket;
	bool is_watching;
};

/* All signals must be blocked, and `signal_fd` a non-blocking signalfd for them. */
struct witness witness_start(pid_t command, int signal_fd, char *title_end);

/* Whether it has a report waiting, or is still watching. */
bool witness_needs_collecting(const struct witness *witness);

/* Appends every signal that the witness has had since the last call. */
void witness_collect(struct witness *witness, struct signal_list *list);

/* Until the next call of witness_collect(), the witness sends us SIGCONT if the command
 * is not stopped, or `deadline_ns` has passed; 0 is none. False if it is not there to. */
bool witness_watch(struct witness *witness, int64_t deadline_ns);

/* Ends and reaps it. If we end without this, it kills the command. */
void witness_end(struct witness *witness);
