/* The values of assertions: sets of calls, and bounds such as ">=1". A bad one
 * ends the command with a message that starts with `origin`, which may be NULL. */
#pragma once

#include "calls/table.h"

#include <stdint.h>

#define EFFECTS(effect) (UINT64_C(1) << EFFECT_##effect)
#define LOCK_EFFECTS (EFFECTS(LOCK) | EFFECTS(READ_LOCK) | EFFECTS(FILE_LOCK))
/* Waits for another thread, as opposed to waits for time, input or a child. */
#define WAIT_EFFECTS (LOCK_EFFECTS | EFFECTS(WAIT) | EFFECTS(JOIN))

struct call_set {
	bool has[CALL_ID_LIMIT];
};

/* Names, globs and groups, separated by commas. */
struct call_set call_set_parse(const char *origin, const char *text);
struct call_set call_set_of_effects(uint64_t effects);
/* The other calls that do the same job: renameat for rename. */
struct call_set call_set_relatives(const struct call_set *calls);

enum quantity { QUANTITY_COUNT, QUANTITY_BYTES, QUANTITY_DURATION };

struct bound {
	/* Both included. */
	uint64_t least, most;
	/* "at least 2" */
	char *words;
};

struct condition {
	/* What stood before the comparison; may be empty. */
	char *subject;
	struct bound bound;
};

/* "SUBJECT<=4". A lone count means exactly that, and a lone duration at most that. */
struct condition condition_parse(const char *origin, const char *text, enum quantity quantity);

static inline bool bound_admits(const struct bound *bound, uint64_t value)
{
	return value >= bound->least && value <= bound->most;
}
