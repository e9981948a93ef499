#include "cli/units.h"
#include "cli/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#define SPACES " \t\r\n"
#define DIGITS "0123456789"

struct unit {
	const char *name;
	uint64_t factor;
};

/* Three significant digits, in the first unit that keeps the number below 1000. */
static struct human scaled(double value, double step, const char *const units[], size_t unit_count)
{
	size_t unit = 0;
	for (; __builtin_fabs(value) >= 999.5 && unit + 1 < unit_count; unit++)
		value /= step;
	double size = __builtin_fabs(value);
	int decimals = unit == 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
	struct human human;
	snprintf(human.text, sizeof human.text, "%.*f %s", decimals, value, units[unit]);
	return human;
}

struct human human_duration(int64_t ns)
{
	static const char *const units[] = {"ns", "us", "ms", "s"};
	return scaled((double)ns, 1000, units, COUNT_OF(units));
}

struct human human_bytes(uint64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
	return scaled((double)bytes, 1024, units, COUNT_OF(units));
}

struct human human_count(uint64_t count)
{
	struct human digits, human = {0};
	int length = snprintf(digits.text, sizeof digits.text, "%" PRIu64, count);
	for (int from = 0, to = 0; from < length; from++) {
		if (from && (length - from) % 3 == 0)
			human.text[to++] = ',';
		human.text[to++] = digits.text[from];
	}
	return human;
}

struct wording count_with_noun(uint64_t count, const char *one, const char *many)
{
	struct wording label;
	snprintf(label.text, sizeof label.text, "%s %s", human_count(count).text,
		 count == 1 ? one : many);
	return label;
}

static bool parse_quantity(const char *text, const struct unit *units, const char *number_bytes,
			   uint64_t *quantity)
{
	text += strspn(text, SPACES);
	char *end;
	/* A long double holds every 63-bit integer exactly. */
	long double number = strtold(text, &end);
	if (end == text || end != text + strspn(text, number_bytes))
		return false;
	const char *name = end + strspn(end, SPACES);
	size_t length = strcspn(name, SPACES);
	if (name[length + strspn(name + length, SPACES)])
		return false;
	for (const struct unit *unit = units; unit->name; unit++) {
		if (strlen(unit->name) != length || strncasecmp(unit->name, name, length) != 0)
			continue;
		number = number * unit->factor + 0.5L;
		if (number >= 0x1p63L)
			return false;
		*quantity = (uint64_t)number;
		return true;
	}
	return false;
}

bool parse_duration(const char *text, int64_t *ns)
{
	static const struct unit units[] = {
		{"ns", 1},
		{"us", 1000},
		{"µs", 1000},
		{"ms", 1000000},
		{"", 1000000000},
		{"s", 1000000000},
		{"sec", 1000000000},
		{"m", 60000000000},
		{"min", 60000000000},
		{"h", 3600000000000},
		{0},
	};
	return parse_quantity(text, units, DIGITS ".", (uint64_t *)ns);
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{"", 1},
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
		{0},
	};
	return parse_quantity(text, units, DIGITS ".", bytes);
}

bool parse_count(const char *text, uint64_t *count)
{
	static const struct unit units[] = {{"", 1}, {0}};
	return parse_quantity(text, units, DIGITS, count);
}
