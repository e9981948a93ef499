/* How many threads worked, over time. */
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

enum { BUCKET_COUNT = 1024, TEXT_SLICES = 12, JSON_SLICES = 100, BAR_WIDTH = 48 };

/* A step function in buckets that double in width as the run goes on. Steps may
 * come in any order, since a wait is known only at its end. */
struct parallelism {
	int width_bits;
	struct bucket {
		/* The sum of its steps, and their area up to its end. */
		int64_t change;
		double area;
	} buckets[BUCKET_COUNT];
	/* The area from the start to the end of each bucket. */
	double integrals[BUCKET_COUNT];
};

static double width_ns(const struct parallelism *parallelism)
{
	return (double)(INT64_C(1) << parallelism->width_bits);
}

static void widen(struct parallelism *parallelism)
{
	struct bucket *buckets = parallelism->buckets;
	for (size_t i = 0; i < BUCKET_COUNT / 2; i++) {
		struct bucket early = buckets[2 * i], late = buckets[2 * i + 1];
		buckets[i].change = early.change + late.change;
		buckets[i].area =
			early.area + (double)early.change * width_ns(parallelism) + late.area;
	}
	memset(buckets + BUCKET_COUNT / 2, 0, BUCKET_COUNT / 2 * sizeof *buckets);
	parallelism->width_bits++;
}

static void change_working(void *state, int64_t time_ns, int working_threads)
{
	struct parallelism *parallelism = state;
	uint64_t at = time_ns > 0 ? (uint64_t)time_ns : 0;
	while (at >> parallelism->width_bits >= BUCKET_COUNT)
		widen(parallelism);
	uint64_t mask = (UINT64_C(1) << parallelism->width_bits) - 1;
	struct bucket *bucket = &parallelism->buckets[at >> parallelism->width_bits];
	bucket->change += working_threads;
	bucket->area += working_threads * (double)(int64_t)(mask - (at & mask) + 1);
}

static void finish(struct analysis *analysis, void *state)
{
	(void)analysis;
	struct parallelism *parallelism = state;
	double integral = 0;
	int64_t level = 0;
	for (size_t i = 0; i < BUCKET_COUNT; i++) {
		integral += (double)level * width_ns(parallelism) + parallelism->buckets[i].area;
		parallelism->integrals[i] = integral;
		level += parallelism->buckets[i].change;
	}
}

static double integral_to(const struct parallelism *parallelism, double ns)
{
	double position = ns / width_ns(parallelism);
	if (!(position >= 0 && position < BUCKET_COUNT))
		return parallelism->integrals[BUCKET_COUNT - 1];
	size_t i = (size_t)position;
	double before = i ? parallelism->integrals[i - 1] : 0;
	return before + (parallelism->integrals[i] - before) * (position - (double)i);
}

/* The mean in one of `count` equal slices, to two decimals. */
static double mean_of(const struct sheet *sheet, const struct parallelism *parallelism, int slice,
		      int count)
{
	double ns = (double)sheet->analysis->duration_ns / count;
	double end = slice + 1 == count ? parallelism->integrals[BUCKET_COUNT - 1]
					: integral_to(parallelism, ns * (slice + 1));
	double mean = ns > 0 ? (end - integral_to(parallelism, ns * slice)) / ns : 0;
	return mean > 0 && mean < INT32_MAX ? (double)(int64_t)(mean * 100 + 0.5) / 100 : 0;
}

static void print(struct sheet *sheet, void *state)
{
	if (count_shown_threads(sheet->analysis) < 2)
		return;
	double means[TEXT_SLICES], peak = 1;
	for (int i = 0; i < TEXT_SLICES; i++) {
		means[i] = mean_of(sheet, state, i, TEXT_SLICES);
		peak = MAX(means[i], peak);
	}
	sheet_heading(sheet, "Parallelism: on average %.1f threads at work",
		      mean_of(sheet, state, 0, 1));
	char bar[BAR_WIDTH];
	memset(bar, '#', sizeof bar);
	for (int i = 0; i < TEXT_SLICES; i++)
		sheet_line(sheet, "  %8s %6.1f  %.*s",
			   human_duration(sheet->analysis->duration_ns / TEXT_SLICES * i).text,
			   means[i], (int)(means[i] / peak * BAR_WIDTH + 0.5), bar);
}

static void print_json(struct sheet *sheet, void *state)
{
	if (sheet->analysis->pass->is_partial) {
		sheet_member(sheet, "parallelism", cJSON_CreateNull());
		return;
	}
	cJSON *object = cJSON_CreateObject();
	cJSON_AddNumberToObject(object, "mean", mean_of(sheet, state, 0, 1));
	json_add_integer(object, "slice_ns", sheet->analysis->duration_ns / JSON_SLICES);
	cJSON *slices = cJSON_AddArrayToObject(object, "slices");
	for (int i = 0; i < JSON_SLICES; i++)
		cJSON_AddItemToArray(slices,
				     cJSON_CreateNumber(mean_of(sheet, state, i, JSON_SLICES)));
	sheet_member(sheet, "parallelism", object);
}

const struct section parallelism_section = {
	.state_size = sizeof(struct parallelism),
	.needs_whole_processes = true,
	.change_working = change_working,
	.finish = finish,
	.print = print,
	.print_json = print_json,
};
