/* Seeded checks of the command's table and number formatting against plain models. */
// flags: cli/base/table.c cli/base/output.c cli/base/escape.c cli/base/memory.c cli/base/message.c
// flags: cli/base/progress.c
#include "check.h"
#include "cli/base/memory.h"
#include "cli/base/output.h"
#include "cli/base/table.h"

#include <inttypes.h>

enum { KEY_COUNT = 500, STEPS = 200000 };

static void check_tables(void)
{
	static char places[KEY_COUNT];
	void *model[KEY_COUNT] = {0};
	struct table numbers = {0}, texts = {0};
	size_t count = 0;
	for (int step = 0; step < STEPS; step++) {
		size_t key = (size_t)random() % KEY_COUNT;
		char text[32];
		size_t size =
			key ? (size_t)snprintf(text, sizeof text, "%0*zu", (int)key % 20, key) : 0;
		CHECK(table_get(&numbers, key << 40) == model[key]);
		CHECK(table_get_bytes(&texts, text, size) == model[key]);
		count -= model[key] != NULL;
		if (random() % 2) {
			model[key] = &places[random() % KEY_COUNT];
			*table_slot(&numbers, key << 40) = *table_slot_bytes(&texts, text, size) =
				model[key];
			count++;
		} else {
			CHECK(table_remove(&numbers, key << 40) == model[key]);
			CHECK(table_remove_bytes(&texts, text, size) == model[key]);
			model[key] = NULL;
		}
		CHECK(numbers.count == count && texts.count == count);
	}
	table_clear(&numbers, NULL);
	table_clear(&texts, NULL);
}

static void check_decimal(uint64_t value)
{
	char ours[DECIMAL_SIZE_LIMIT + 1], expected[DECIMAL_SIZE_LIMIT + 1];
	*decimal_put(ours, value) = '\0';
	snprintf(expected, sizeof expected, "%" PRIu64, value);
	CHECK(strcmp(ours, expected) == 0);
}

int main(void)
{
	srandom(1);
	check_tables();
	for (uint64_t digits = 0, power = 1; digits < DECIMAL_SIZE_LIMIT; digits++, power *= 10) {
		check_decimal(power - 1);
		check_decimal(power);
	}
	check_decimal(UINT64_MAX);
	for (int step = 0; step < STEPS; step++)
		check_decimal(((uint64_t)random() << 33 ^ (uint64_t)random()) >> step % 64);
	return 0;
}
