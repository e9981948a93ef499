/* What dump and top have in common: their options, and a pass over raw events. */
#pragma once

#include "cli/replay/filter.h"

#include <string.h>

struct view {
	struct trace *trace;
	struct filter filter;
	bool json, raw, follow;
	/* Of a raw pass, so far. */
	struct loss loss;
};

enum { VIEW_JSON = 0x2000, VIEW_RAW };

// clang-format off
#define VIEW_OPTIONS \
	{"json", no_argument, NULL, VIEW_JSON}, \
	{"raw", no_argument, NULL, VIEW_RAW}, \
	{"follow", no_argument, NULL, 'f'}, \
	FILTER_OPTIONS \
	HELP_OPTION
// clang-format on

/* Takes one of VIEW_OPTIONS. */
void view_option(struct view *view, int option, const char *argument);

/* After the options: opens the trace. Prints the cause and returns false on failure. */
bool view_open(struct view *view, int argc, char **argv);
void view_close(struct view *view);

void view_note_loss(struct view *view, struct event event);

/* For each event of a raw pass: counts a loss, and says whether the filter selects it. */
static inline bool view_selects(struct view *view, const struct event *event)
{
	if (event->is_jumbo && event->payload_size && event->payload[0] == RECORD_LOSS)
		view_note_loss(view, *event);
	if (!view->filter.kinds)
		return true;
	bool is_selected = filter_stream(&view->filter, event->stream) &&
			   filter_span(&view->filter, event->clock_ns, event->clock_ns);
	view->filter.has_selected |= is_selected;
	return is_selected;
}

/* The three bytes of an MCV. */
static inline void mcv_put(char *to, uint32_t mcv)
{
	memcpy(to, &mcv, 3);
}
