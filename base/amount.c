#include "base/amount.h"

#include "base/builder.h"
#include "base/letters.h"

/* Later digits of a fraction cannot change the result. */
#define SCALE_LIMIT 1000000000000000000ULL

/* The name is an array, since a pointer would cost each traced process a relocation. */
struct unit {
	char name[8];
	uint64_t factor;
};

static bool is_unit(const char *text, const char *name)
{
	for (; *name; name++, text++)
		if (letter_lowered(*text) != *name)
			return false;
	return !*spaces_skip(text);
}

/* `units` ends with factor 0. */
static int64_t parse(const char *text, const struct unit *units, uint64_t bare_factor)
{
	text = spaces_skip(text);
	int64_t whole = *text == '.' && letter_is_digit(text[1]) ? 0 : digits_read(&text);
	uint64_t fraction = 0, scale = 1;
	if (*text == '.') {
		for (text++; letter_is_digit(*text); text++) {
			fraction = scale < SCALE_LIMIT ? fraction * 10 + (*text - '0') : fraction;
			scale = scale < SCALE_LIMIT ? scale * 10 : scale;
		}
	}
	text = spaces_skip(text);
	while (units->factor && !is_unit(text, units->name))
		units++;
	unsigned __int128 factor = *text ? units->factor : bare_factor;
	unsigned __int128 value =
		factor * (uint64_t)whole + (factor * fraction + scale / 2) / scale;
	/* There are no thousandths of a byte, so this point was meant for thousands. */
	bool marks_thousands = factor == 1 && scale == 1000;
	return whole < 0 || marks_thousands || !factor || value > INT64_MAX ? -1 : (int64_t)value;
}

int64_t amount_bytes(const char *text)
{
	static const struct unit units[] = {
		{"b", 1},
		{"k", 1ULL << 10},
		{"kb", 1ULL << 10},
		{"kib", 1ULL << 10},
		{"m", 1ULL << 20},
		{"mb", 1ULL << 20},
		{"mib", 1ULL << 20},
		{"g", 1ULL << 30},
		{"gb", 1ULL << 30},
		{"gib", 1ULL << 30},
		{"t", 1ULL << 40},
		{"tb", 1ULL << 40},
		{"tib", 1ULL << 40},
		{"", 0},
	};
	return parse(text, units, 1);
}

int64_t amount_ns(const char *text, uint64_t bare_ns)
{
	static const struct unit units[] = {
		{"ns", 1},
		{"us", 1000},
		{"µs", 1000},
		{"\u03bcs", 1000},
		{"ms", 1000000},
		{"s", 1000000000},
		{"sec", 1000000000},
		{"m", 60000000000},
		{"min", 60000000000},
		{"h", 3600000000000},
		{"", 0},
	};
	return parse(text, units, bare_ns);
}

int64_t amount_count(const char *text)
{
	text = spaces_skip(text);
	int64_t count = digits_read(&text);
	return *spaces_skip(text) ? -1 : count;
}
