/* Sets of traced calls, by name or by effect. */
#pragma once

#include "calls/table.h"

#include <stdint.h>

#define EFFECTS(effect) (UINT64_C(1) << EFFECT_##effect)
#define LOCK_EFFECTS (EFFECTS(LOCK) | EFFECTS(READ_LOCK) | EFFECTS(FILE_LOCK))
/* Waits for another thread, as opposed to waits for time, input or a child. */
#define WAIT_EFFECTS (LOCK_EFFECTS | EFFECTS(WAIT) | EFFECTS(JOIN))
/* The calls without which the trace cannot say what a descriptor refers to. */
#define DESCRIPTOR_EFFECTS \
	(EFFECTS(OPEN) | EFFECTS(NEW_FD) | EFFECTS(DUP) | EFFECTS(CLOSE) | EFFECTS(CHDIR))

struct call_set {
	bool has[CALL_ID_LIMIT];
};

/* A list as in calls/list.h. A bad one ends the command with a
 * message that starts with `origin`, which may be NULL. */
struct call_set call_set_parse(const char *origin, const char *text);
struct call_set call_set_of_effects(uint64_t effects);
/* The other calls that do the same job: renameat for rename. */
struct call_set call_set_relatives(const struct call_set *calls);
