/* Numbers as the page stores them: five bits a character, lowest first, and a
 * sixth that says more follow. The characters run from '?' to '~', so none
 * means anything in HTML. They take half the room of JSON. */
#pragma once

#include "cli/base/buffer.h"
#include "cli/formats/html/details.h"

enum { NUMBER_DIGITS = 13, STATES_DIGITS = (1 + STATE_COUNT) * NUMBER_DIGITS };

static inline size_t digit_count(uint64_t value)
{
	return (68 - (size_t)__builtin_clzll(value | 1)) / 5;
}

/* Each of these returns the end of what it wrote, or moves `from` past what it read. */

static inline uint8_t *number_write(uint8_t *to, uint64_t value)
{
	for (; value >= 32; value >>= 5)
		*to++ = (uint8_t)('?' + 32 + value % 32);
	*to++ = (uint8_t)('?' + value);
	return to;
}

static inline uint64_t number_read(const uint8_t **from)
{
	uint64_t value = 0, digit = 32;
	for (int shift = 0; digit >= 32; shift += 5) {
		digit = *(*from)++ - (uint64_t)'?';
		value |= digit % 32 << shift;
	}
	return value;
}

/* A mask of the states that have time, then those times. */
static inline uint8_t *states_write(uint8_t *to, const int64_t ns[STATE_COUNT])
{
	unsigned mask = 0;
	for (int state = 0; state < STATE_COUNT; state++)
		mask |= (unsigned)(ns[state] > 0) << state;
	for (to = number_write(to, mask); mask; mask &= mask - 1)
		to = number_write(to, ns[__builtin_ctz(mask)]);
	return to;
}

static inline void states_read(const uint8_t **from, int64_t ns[STATE_COUNT])
{
	memset(ns, 0, STATE_COUNT * sizeof *ns);
	for (uint64_t mask = number_read(from); mask; mask &= mask - 1)
		ns[__builtin_ctzll(mask)] = (int64_t)number_read(from);
}

/* A zeroed struct is empty; free `text.bytes`. */
struct digits {
	struct buffer text;
	/* Of the things in it, where it is a list. */
	size_t count;
};

static inline void digits_add(struct digits *digits, uint64_t value)
{
	uint8_t *end = number_write(buffer_reserve(&digits->text, NUMBER_DIGITS), value);
	digits->text.size = (size_t)(end - digits->text.bytes);
}

/* For a number that is negative when absent. */
static inline void digits_add_optional(struct digits *digits, int64_t value)
{
	digits_add(digits, value < 0 ? 0 : (uint64_t)value + 1);
}

static inline void digits_add_states(struct digits *digits, const int64_t ns[STATE_COUNT])
{
	uint8_t *end = states_write(buffer_reserve(&digits->text, STATES_DIGITS), ns);
	digits->text.size = (size_t)(end - digits->text.bytes);
}
