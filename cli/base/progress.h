/* One progress bar on stderr. It shows only on a terminal, and only once the
 * work has lasted long enough for someone to wonder. */
#pragma once

#include <stdint.h>

/* `label` must last until progress_end(). */
void progress_begin(const char *label, uint64_t total);
/* Reads the clock, so call it once in thousands of steps. Does nothing unless begun. */
void progress_update(uint64_t done);
/* Erases the bar until the next update. */
void progress_clear(void);
void progress_end(void);

/* No bar from now on: for a command that prints to the terminal as it reads. */
void progress_disable(void);
