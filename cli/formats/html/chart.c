#include "cli/formats/html/chart.h"

/* Over four years. Wilder clocks are a damaged trace's, and would overflow the sums. */
#define TIME_LIMIT_NS ((int64_t)1 << 57)

int64_t chart_time(const struct chart *chart, int64_t clock_ns)
{
	if (clock_ns <= chart->trace->start_ns)
		return 0;
	uint64_t time_ns = (uint64_t)clock_ns - (uint64_t)chart->trace->start_ns;
	return time_ns < TIME_LIMIT_NS ? (int64_t)time_ns : TIME_LIMIT_NS;
}

int64_t chart_start(const struct chart *chart)
{
	return chart->filter->from_ns;
}

struct chart_thread *chart_thread(struct chart *chart, const struct thread *thread)
{
	return ARRAY_AT(chart->tracks, chart->track_count, thread->index);
}

struct row *chart_row(const struct chart *chart, const struct thread *thread)
{
	return thread && thread->index < chart->track_count ? chart->tracks[thread->index].row
							    : NULL;
}

struct row *chart_add_row(struct chart *chart, const struct thread *thread)
{
	struct chart_thread *track = chart_thread(chart, thread);
	if (track->row || chart->row_count >= ROW_LIMIT || !filter_thread(chart->filter, thread))
		return track->row;
	bool *process_has_row =
		ARRAY_AT(chart->process_has_row, chart->process_count, thread->process->index);
	chart->row_count += *process_has_row ? 1 : 2;
	*process_has_row = true;
	return track->row = allocate(sizeof *track->row);
}

/* NULL if there is no room for a new one. */
static struct lane *row_lane(struct row *row, struct lanes *lanes, enum shelf shelf, int depth)
{
	size_t at = 0;
	for (; at < row->lane_count; at++) {
		int order = COMPARE(row->lanes[at].shelf, shelf) ?: row->lanes[at].depth - depth;
		if (order == 0)
			return row->lanes[at].lane;
		if (order > 0)
			break;
	}
	struct lane *lane = lanes_open(lanes);
	if (!lane)
		return NULL;
	ARRAY_APPEND(row->lanes, row->lane_count, (struct row_lane){0});
	memmove(row->lanes + at + 1, row->lanes + at,
		(row->lane_count - 1 - at) * sizeof *row->lanes);
	row->lanes[at] = (struct row_lane){shelf, depth, lane};
	return lane;
}

void chart_place(struct chart *chart, const struct thread *thread, const struct stretch *stretch,
		 int64_t end_ns, const struct call *call)
{
	if (chart->filter->kinds && !filter_span(chart->filter, stretch->start_ns, end_ns))
		return;
	struct row *row = chart_row(chart, thread) ?: chart_add_row(chart, thread);
	if (!row)
		return;
	int64_t start = chart_time(chart, stretch->start_ns);
	int64_t end = chart_time(chart, end_ns);
	/* Marks of different types, and pauses, need not nest with the calls. */
	int deepest = stretch->shelf == SHELF_MARKS ? stretch->depth : DEPTH_LIMIT - 1;
	for (int depth = stretch->depth; depth <= deepest; depth++) {
		struct lane *lane = row_lane(row, &chart->lanes, stretch->shelf, depth);
		if (!lane)
			break;
		if (lane->last.end_ns <= start) {
			lanes_add(&chart->lanes, lane, start, end > start ? end : start,
				  stretch->label, call);
			return;
		}
	}
	chart->items_left_out++;
}

/* Counts from the start of the page; what follows its end is of no account. */
static int64_t census_time(const struct chart *chart, int64_t clock_ns)
{
	int64_t time_ns = chart_time(chart, clock_ns), start_ns = chart_start(chart);
	if (chart->filter->kinds & BY(TO) && time_ns > chart->filter->to_ns)
		time_ns = chart->filter->to_ns;
	return time_ns > start_ns ? time_ns - start_ns : 0;
}

void chart_count_life(struct chart *chart, const struct thread *thread)
{
	census_add(&chart->census, census_time(chart, thread->start_ns),
		   census_time(chart, thread->end_ns), STATE_RUNNING, 1);
}

void chart_count_stretch(struct chart *chart, const struct thread *thread, enum state state,
			 int64_t start_ns, int64_t end_ns)
{
	if (state == STATE_CALL || state == STATE_REGION ||
	    (chart->filter->kinds && !filter_thread(chart->filter, thread)))
		return;
	int64_t start = census_time(chart, start_ns), end = census_time(chart, end_ns);
	census_add(&chart->census, start, end, STATE_RUNNING, -1);
	census_add(&chart->census, start, end, state, 1);
}

/* How long the wait that the arrow ends lasted, or else the life that it starts. */
static int64_t arrow_weight_ns(struct chart *chart, const struct arrow *arrow)
{
	if (arrow->kind != ARROW_CREATE)
		return arrow->waited_ns;
	if (!chart_thread(chart, arrow->to)->has_ended)
		return INT64_MAX;
	return chart_time(chart, arrow->to->end_ns) - chart_time(chart, arrow->to->start_ns);
}

static int compare_weight(const void *a, const void *b)
{
	const struct kept_arrow *left = a, *right = b;
	return COMPARE(right->weight_ns, left->weight_ns) ?: COMPARE(left->serial, right->serial);
}

static void drop_lightest_arrows(struct chart *chart)
{
	if (chart->arrow_count <= ARROW_LIMIT)
		return;
	for (size_t i = 0; i < chart->arrow_count; i++)
		chart->arrows[i].weight_ns = arrow_weight_ns(chart, &chart->arrows[i].arrow);
	ARRAY_SORT(chart->arrows, chart->arrow_count, compare_weight);
	chart->arrow_count = ARROW_LIMIT;
}

static void keep_arrow(void *context, const struct arrow *arrow)
{
	struct chart *chart = context;
	if (!filter_span(chart->filter, arrow->from_ns, arrow->to_ns) ||
	    !filter_thread(chart->filter, arrow->from) || !filter_thread(chart->filter, arrow->to))
		return;
	uint64_t serial = chart->arrows_seen++;
	ARRAY_APPEND(chart->arrows, chart->arrow_count, (struct kept_arrow){*arrow, 0, serial});
	if (chart->arrow_count >= 2 * (size_t)ARROW_LIMIT)
		drop_lightest_arrows(chart);
}

struct chart *chart_open(struct export_job *job)
{
	struct chart *chart = allocate(sizeof *chart);
	chart->trace = job->trace;
	chart->filter = &job->filter;
	lanes_start(&chart->lanes, job->destination);
	chart->arrow_finder = arrows_open(keep_arrow, chart);
	return chart;
}

void chart_finish(struct chart *chart)
{
	drop_lightest_arrows(chart);
	lanes_finish(&chart->lanes);
}

void chart_free(struct chart *chart)
{
	for (size_t i = 0; i < chart->track_count; i++) {
		if (chart->tracks[i].row)
			free(chart->tracks[i].row->lanes);
		free(chart->tracks[i].row);
		free(chart->tracks[i].stretches);
	}
	for (size_t i = 0; i < chart->phase_count; i++)
		free(chart->phases[i].name);
	arrows_close(chart->arrow_finder);
	lanes_free(&chart->lanes);
	table_clear(&chart->futex_sites, NULL);
	free(chart->tracks);
	free(chart->stream_threads);
	free(chart->process_has_row);
	free(chart->arrows);
	free(chart->phases);
	free(chart);
}
