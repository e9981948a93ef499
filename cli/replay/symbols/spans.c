#include "cli/replay/symbols/spans.h"

#include "cli/base/memory.h"

/* Aliases and nested symbols may stand between an address and its span. */
enum { NEIGHBOURS_TRIED = 16 };

void spans_add(struct spans *spans, struct span span)
{
	if (span_is_live(span.start, span.end))
		ARRAY_APPEND(spans->items, spans->count, span);
}

static int by_start(const void *left, const void *right)
{
	const struct span *a = left, *b = right;
	return COMPARE(a->start, b->start) ?: COMPARE(a->rank, b->rank);
}

void spans_sort(struct spans *spans)
{
	ARRAY_SORT(spans->items, spans->count, by_start);
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
	size_t low = 0, high = spans->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (spans->items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= low && back <= NEIGHBOURS_TRIED; back++)
		if (address < spans->items[low - back].end)
			return &spans->items[low - back];
	return NULL;
}
