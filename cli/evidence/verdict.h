/* The answer to a question, which a trace with gaps may be unable to give. */
#pragma once

#include <stddef.h>

enum verdict { VERDICT_HOLDS, VERDICT_FAILS, VERDICT_UNDECIDED, VERDICT_COUNT };

/* For the start of a line, and for JSON. */
extern const char *const verdict_labels[VERDICT_COUNT], *const verdict_keys[VERDICT_COUNT];

/* From how many there are of each. A failure outranks what could not be decided. */
int verdicts_exit_status(const size_t totals[VERDICT_COUNT]);
