#include "cli/base/output.h"
#include "cli/base/escape.h"
#include "cli/base/memory.h"

static const uint64_t powers_of_ten[DECIMAL_SIZE_LIMIT] = {
	1,
	10,
	100,
	1000,
	10000,
	100000,
	1000000,
	10000000,
	100000000,
	1000000000,
	10000000000,
	100000000000,
	1000000000000,
	10000000000000,
	100000000000000,
	1000000000000000,
	10000000000000000,
	100000000000000000,
	1000000000000000000,
	10000000000000000000U,
};

struct output *output_open(FILE *file)
{
	struct output *out = allocate(sizeof *out);
	out->file = file;
	return out;
}

void output_flush(struct output *out)
{
	fwrite(out->bytes, 1, out->used, out->file);
	fflush(out->file);
	out->used = 0;
	out->flush_count++;
}

void output_close(struct output *out)
{
	output_flush(out);
	free(out);
}

#define TEN_PAIRS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
static const char digit_pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3")
	TEN_PAIRS("4") TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");

static inline void four_digits_put(char *to, uint32_t value)
{
	memcpy(to, digit_pairs + (size_t)(value / 100) * 2, 2);
	memcpy(to + 2, digit_pairs + (size_t)(value % 100) * 2, 2);
}

char *digits_put(char *to, uint64_t value, int count)
{
	char *at = to + count;
	for (; at - to >= 8; value /= 100000000) {
		uint32_t eight = (uint32_t)(value % 100000000);
		four_digits_put(at -= 4, eight % 10000);
		four_digits_put(at -= 4, eight / 10000);
	}
	uint32_t rest = (uint32_t)value;
	for (; at - to >= 2; rest /= 100)
		memcpy(at -= 2, digit_pairs + (size_t)(rest % 100) * 2, 2);
	if (at > to)
		*to = (char)('0' + rest);
	return to + count;
}

char *decimal_put(char *to, uint64_t value)
{
	if (value < 10) {
		*to = (char)('0' + value);
		return to + 1;
	}
	/* 1233 / 4096 is just below log10(2), so this is the count or one less. */
	int count = (64 - __builtin_clzll(value)) * 1233 >> 12;
	return digits_put(to, value, count + (value >= powers_of_ten[count]));
}

static void output_unsigned(struct output *out, uint64_t value)
{
	output_commit(out, decimal_put(output_reserve(out, DECIMAL_SIZE_LIMIT), value));
}

/* Writes the sign, and returns the magnitude. */
static uint64_t output_sign(struct output *out, int64_t value)
{
	if (value >= 0)
		return (uint64_t)value;
	output_char(out, '-');
	return -(uint64_t)value;
}

void output_signed(struct output *out, int64_t value)
{
	output_unsigned(out, output_sign(out, value));
}

void output_hex(struct output *out, uint64_t value)
{
	char *to = output_reserve(out, 16);
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		*to++ = "0123456789abcdef"[value >> shift & 15];
	output_commit(out, to);
}

void output_fixed(struct output *out, int64_t value, int decimals)
{
	uint64_t magnitude = output_sign(out, value), scale = powers_of_ten[decimals];
	char *to =
		decimal_put(output_reserve(out, 2 * (size_t)DECIMAL_SIZE_LIMIT), magnitude / scale);
	*to++ = '.';
	output_commit(out, digits_put(to, magnitude % scale, decimals));
}

static void output_text(struct output *out, const char *bytes, size_t size, bool quoted)
{
	if (size <= OUTPUT_CAPACITY / 4) {
		output_commit(out, escape_into(output_reserve(out, 4 * size), bytes, size, quoted));
		return;
	}
	char *escaped = allocate_array(size, 4);
	output_bytes(out, escaped, (size_t)(escape_into(escaped, bytes, size, quoted) - escaped));
	free(escaped);
}

void output_escaped(struct output *out, const char *bytes, size_t size)
{
	output_text(out, bytes, size, false);
}

void output_quoted(struct output *out, const char *bytes, size_t size)
{
	output_char(out, '"');
	output_text(out, bytes, size, true);
	output_char(out, '"');
}

void output_format(struct output *out, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = format_string_list(format, arguments);
	va_end(arguments);
	output_string(out, text);
	free(text);
}
