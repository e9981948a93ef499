#include "cli/evidence/quantity.h"

#include "base/amount.h"

/* Only 0 needs no unit: read as seconds, the 50 of someone who thinks in
 * milliseconds would always hold. */
static int64_t read_duration_ns(const char *text)
{
	return amount_ns(text, 1000000000) == 0 ? 0 : amount_ns(text, 0);
}

bool quantity_parse(enum quantity quantity, const char *text, uint64_t *value)
{
	int64_t amount = quantity == QUANTITY_COUNT   ? amount_count(text)
			 : quantity == QUANTITY_BYTES ? amount_bytes(text)
						      : read_duration_ns(text);
	if (amount >= 0)
		*value = (uint64_t)amount;
	return amount >= 0;
}

struct human quantity_human(enum quantity quantity, uint64_t value)
{
	if (quantity == QUANTITY_DURATION)
		return human_duration((int64_t)value);
	return quantity == QUANTITY_BYTES ? human_bytes(value) : human_count(value);
}
