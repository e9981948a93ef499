/* ovnitrace top: its options, and the pace of a table that follows a live trace. */
#include "cli/commands/top/top.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/commands/commands.h"

#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static const char help[] =
	"Usage: ovnitrace top [OPTION]... [DIR]\n"
	"Count the calls of a trace, with their errors, time and bytes.\n\n"
	"  -s, --sort KEY        count (default), time, errors, bytes or name\n"
	"  -n, --limit N         show the first N rows only\n"
	"      --raw             count events by MCV, as ovnitop does\n"
	"      --json            print JSON\n"
	"  -f, --follow          update until every traced process has ended\n"
	"      --interval D      time between updates (default 1s)\n" FILTER_HELP;

enum { NS_PER_SECOND = 1000000000, LINES_BESIDE_ROWS = 4 };

bool top_is_due(struct top *top, uint64_t count)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	int64_t now_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
	if (count == top->shown_count ||
	    (top->has_shown && now_ns - top->shown_ns < top->interval_ns))
		return false;
	top->shown_ns = now_ns;
	top->shown_count = count;
	return true;
}

size_t top_begin_table(struct top *top, size_t row_count, bool is_last)
{
	size_t limit = top->limit;
	bool is_live_text = top->view.follow && !top->view.json;
	struct winsize screen;
	if (is_live_text && ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0) {
		fputs("\033[H\033[J", stdout);
		if (!is_last && screen.ws_row > LINES_BESIDE_ROWS &&
		    (size_t)screen.ws_row - LINES_BESIDE_ROWS < limit)
			limit = (size_t)screen.ws_row - LINES_BESIDE_ROWS;
	} else if (is_live_text && top->has_shown) {
		putchar('\n');
	}
	top->has_shown = true;
	return MIN(row_count, limit);
}

void top_print_json(const struct top *top, cJSON *result, const struct loss *loss)
{
	cJSON_AddItemToObject(result, "loss", loss_to_json(loss));
	if (top->view.follow)
		json_print_line(stdout, result);
	else
		json_print(stdout, result);
}

int top_main(int argc, char **argv)
{
	static const char *const orders[] = {"count", "time", "errors", "bytes", "name", NULL};
	static const struct option options[] = {
		{"sort", required_argument, NULL, 's'},
		{"limit", required_argument, NULL, 'n'},
		{"interval", required_argument, NULL, 'i'},
		VIEW_OPTIONS,
		{0},
	};
	struct top top = {.limit = SIZE_MAX, .interval_ns = NS_PER_SECOND};
	for (int option; (option = option_next(argc, argv, "fs:n:", options, help)) != -1;) {
		if (option == 's')
			top.order = option_choice(optarg, orders);
		else if (option == 'n')
			top.limit = option_count(optarg);
		else if (option == 'i')
			top.interval_ns = option_duration_ns(optarg);
		else
			view_option(&top.view, option, optarg);
	}
	if (top.view.raw && top.order != SORT_BY_COUNT && top.order != SORT_BY_NAME)
		usage_error("--raw sorts by count or name only");
	bool is_done = view_open(&top.view, argc, argv) &&
		       (top.view.raw ? top_events(&top) : top_calls(&top)) == 0;
	if (is_done && top.view.raw)
		filter_finish(&top.view.filter, NULL);
	view_close(&top.view);
	return is_done ? EXIT_HOLDS : EXIT_TROUBLE;
}
