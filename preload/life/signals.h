/* Sealing on a fatal signal, in a way that the program cannot see.
 *
 * Wherever a signal is at its default and would end the process, our handler
 * stands in: it seals, and lets the signal kill as it would have. The program's
 * own call always goes first, and is shown the default. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* In the first guarded section of an image. */
void signals_start(void);

/* Puts the program's own actions in place of ours, for good. */
void signals_stop(void);

/* Before a process is made. It would escape a signal that its group has been sent
 * already, and that another thread is yet to take. */
void signals_before_child(void);

/* Around the program's own change of a signal's action, which must not block. */
struct signal_change {
	bool locked;
	uint64_t mask;
};

struct signal_change signals_begin_change(int number);
void signals_end_change(int number, struct signal_change change);

/* Between the two: turns what the kernel reported into what the program had set. */
void signals_disguise(int number, struct sigaction *action);
