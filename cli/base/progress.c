#include "cli/base/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_DRAW_MS = 500, REDRAW_MS = 100, BAR_WIDTH = 30 };

static struct {
	/* NULL while no bar is wanted. */
	const char *label;
	uint64_t total;
	int64_t next_draw_ms;
	bool drawn, disabled;
} bar;

static int64_t now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void progress_begin(const char *label, uint64_t total)
{
	bar.label = !bar.disabled && total && isatty(STDERR_FILENO) ? label : NULL;
	bar.total = total;
	bar.next_draw_ms = now_ms() + FIRST_DRAW_MS;
}

void progress_update(uint64_t done)
{
	if (!bar.label || now_ms() < bar.next_draw_ms)
		return;
	double share = done < bar.total ? (double)done / (double)bar.total : 1;
	fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\033[K", bar.label, BAR_WIDTH,
		(int)(share * BAR_WIDTH), "##############################", share * 100);
	bar.drawn = true;
	bar.next_draw_ms = now_ms() + REDRAW_MS;
}

void progress_clear(void)
{
	if (bar.drawn)
		fputs("\r\033[K", stderr);
	bar.drawn = false;
}

void progress_end(void)
{
	progress_clear();
	bar.label = NULL;
}

void progress_disable(void)
{
	progress_end();
	bar.disabled = true;
}
