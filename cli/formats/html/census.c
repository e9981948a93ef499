#include "cli/formats/html/census.h"

static void widen_to(struct census *census, int64_t time_ns)
{
	for (; time_ns >> census->shift >= CENSUS_BINS; census->shift++) {
		double width_ns = (double)((int64_t)1 << census->shift);
		for (size_t bin = 0; bin < CENSUS_BINS / 2; bin++) {
			for (int state = 0; state < STATE_COUNT; state++) {
				struct census_cell early = census->cells[2 * bin][state];
				struct census_cell late = census->cells[2 * bin + 1][state];
				census->cells[bin][state] = (struct census_cell){
					early.step + late.step,
					early.ns + (double)early.step * width_ns + late.ns,
				};
			}
		}
		memset(census->cells + CENSUS_BINS / 2, 0, sizeof census->cells / 2);
	}
}

void census_change(struct census *census, int64_t time_ns, enum state state, int step)
{
	widen_to(census, time_ns);
	int64_t bin = time_ns >> census->shift;
	struct census_cell *cell = &census->cells[bin][state];
	cell->step += step;
	cell->ns += (double)step * (double)(((bin + 1) << census->shift) - time_ns);
}

void census_pack(struct census *census, int64_t duration_ns, struct digits *to)
{
	widen_to(census, duration_ns);
	int64_t width_ns = (int64_t)1 << census->shift, count = (duration_ns >> census->shift) + 1;
	digits_add(to, width_ns);
	digits_add(to, count);
	int64_t threads[STATE_COUNT] = {0};
	for (int64_t bin = 0; bin < count; bin++) {
		int64_t ns[STATE_COUNT];
		for (int state = 0; state < STATE_COUNT; state++) {
			struct census_cell cell = census->cells[bin][state];
			ns[state] = (int64_t)((double)threads[state] * (double)width_ns + cell.ns);
			threads[state] += cell.step;
		}
		digits_add_states(to, ns);
	}
}
