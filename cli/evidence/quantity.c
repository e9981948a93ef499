#include "cli/evidence/quantity.h"

#include <string.h>

bool quantity_parse(enum quantity quantity, const char *text, uint64_t *value)
{
	if (quantity == QUANTITY_COUNT)
		return parse_count(text, value);
	if (quantity == QUANTITY_BYTES)
		return parse_size(text, value);
	int64_t ns;
	if (!parse_duration(text, &ns))
		return false;
	*value = (uint64_t)ns;
	/* Read as seconds, the 50 of someone who thinks in milliseconds would always hold. */
	return ns == 0 || text[strspn(text, " \t0123456789.")];
}

struct human quantity_human(enum quantity quantity, uint64_t value)
{
	if (quantity == QUANTITY_DURATION)
		return human_duration((int64_t)value);
	return quantity == QUANTITY_BYTES ? human_bytes(value) : human_count(value);
}
