/* A buffer in front of a FILE, for output of millions of lines, where printf
 * would be the main cost. Write errors stay in the FILE: whoever closes it
 * checks ferror(), as main() does for stdout.
 *
 *	struct output *out = output_open(stdout);
 *	output_string(out, "tid ");
 *	output_signed(out, tid);
 *	output_close(out); */
#pragma once

#include "base/hints.h"
#include "cli/base/message.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { OUTPUT_CAPACITY = 64 * 1024, DECIMAL_SIZE_LIMIT = 20 };

struct output {
	FILE *file;
	size_t used;
	uint64_t flush_count;
	char bytes[OUTPUT_CAPACITY];
};

struct output *output_open(FILE *file);
/* Passes on what is buffered, and flushes the FILE. */
void output_flush(struct output *out);
/* Flushes and frees; the FILE stays open. */
void output_close(struct output *out);

/* Room for `size` bytes, at most OUTPUT_CAPACITY; output_commit() takes the
 * end of what was written there. */
static inline char *output_reserve(struct output *out, size_t size)
{
	if (RARELY(OUTPUT_CAPACITY - out->used < size))
		output_flush(out);
	return out->bytes + out->used;
}

static inline void output_commit(struct output *out, const char *end)
{
	out->used = (size_t)(end - out->bytes);
}

static inline void output_bytes(struct output *out, const void *bytes, size_t size)
{
	if (RARELY(size > OUTPUT_CAPACITY)) {
		output_flush(out);
		fwrite(bytes, 1, size, out->file);
		return;
	}
	memcpy(output_reserve(out, size), bytes, size);
	out->used += size;
}

static inline void output_char(struct output *out, char character)
{
	*output_reserve(out, 1) = character;
	out->used++;
}

static inline void output_string(struct output *out, const char *string)
{
	output_bytes(out, string, strlen(string));
}

/* Writes at most DECIMAL_SIZE_LIMIT digits and no NUL; returns their end. */
char *decimal_put(char *to, uint64_t value);
/* Exactly `count` digits, with leading zeros; the value must fit. */
char *digits_put(char *to, uint64_t value, int count);

void output_signed(struct output *out, int64_t value);
/* Lower case, with no prefix. */
void output_hex(struct output *out, uint64_t value);

static inline void output_address(struct output *out, uint64_t address)
{
	output_string(out, "0x");
	output_hex(out, address);
}

/* value / 10^decimals, exactly: (1500, 3) gives "1.500". `decimals` is 1 to 18. */
void output_fixed(struct output *out, int64_t value, int decimals);
/* Users' text, as escape_bytes() gives it; the second in double quotes. */
void output_escaped(struct output *out, const char *bytes, size_t size);
void output_quoted(struct output *out, const char *bytes, size_t size);
void output_format(struct output *out, const char *format, ...) PRINTF_LIKE(2);
