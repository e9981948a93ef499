#include "cli/base/units.h"
#include "cli/base/memory.h"

#include <inttypes.h>
#include <stdio.h>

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
