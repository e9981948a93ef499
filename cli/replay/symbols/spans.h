/* Address ranges, each with a value, searched by address. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct span {
	uint64_t start, end;
	const void *value;
	/* Of spans with one start, the highest is found. */
	int rank;
};

struct spans {
	struct span *items;
	size_t count;
};

/* Linkers move the code that they discard to address 0, or in a list of ranges to 1. */
static inline bool span_is_live(uint64_t start, uint64_t end)
{
	return start > 1 && start < end;
}

void spans_add(struct spans *spans, struct span span);
/* Call after the last addition. */
void spans_sort(struct spans *spans);
/* NULL if no span holds the address. */
const struct span *spans_find(const struct spans *spans, uint64_t address);
