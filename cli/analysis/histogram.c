#include "cli/analysis/histogram.h"

int64_t histogram_percentile(const struct histogram *histogram, uint64_t count, int percent)
{
	uint64_t rank = (count * percent + 99) / 100, seen = histogram->counts[0];
	int index = 0;
	while (seen < rank && index + 1 < HISTOGRAM_SIZE)
		seen += histogram->counts[++index];
	int shift = index >> HISTOGRAM_STEP_BITS ? (index >> HISTOGRAM_STEP_BITS) - 1 : 0;
	int64_t first = (int64_t)(index - (shift << HISTOGRAM_STEP_BITS)) << shift;
	return first + (INT64_C(1) << shift) / 2;
}
