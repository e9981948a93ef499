/* Numbers as the page stores them: five bits a character, lowest first, and a
 * sixth that says more follow. The characters run from '?' to '~', so none
 * means anything in HTML. They take half the room of JSON. */
#pragma once

#include "cli/html/details.h"
#include "cli/memory.h"

/* A zeroed struct is empty. */
struct digits {
	char *text;
	size_t size;
	/* Of the things in it, where it is a list. */
	size_t count;
};

static inline size_t digit_count(uint64_t value)
{
	return (68 - (size_t)__builtin_clzll(value | 1)) / 5;
}

static inline void digits_put(struct digits *digits, uint64_t value)
{
	for (; value >= 32; value >>= 5)
		ARRAY_APPEND(digits->text, digits->size, (char)('?' + 32 + value % 32));
	ARRAY_APPEND(digits->text, digits->size, (char)('?' + value));
}

/* For a number that is negative when absent. */
static inline void digits_put_optional(struct digits *digits, int64_t value)
{
	digits_put(digits, value < 0 ? 0 : (uint64_t)value + 1);
}

/* A mask of the states that have time, then those times. */
static inline void digits_put_states(struct digits *digits, const int64_t ns[STATE_COUNT])
{
	unsigned mask = 0;
	for (int state = 0; state < STATE_COUNT; state++)
		mask |= (unsigned)(ns[state] > 0) << state;
	digits_put(digits, mask);
	for (int state = 0; state < STATE_COUNT; state++)
		if (ns[state] > 0)
			digits_put(digits, ns[state]);
}
