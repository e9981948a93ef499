/* For timeline.c: the open spans of a track, and when the format hears of them. */
#pragma once

#include "cli/formats/timeline.h"

#define CALL_HOOK(timeline, hook, ...) \
	((timeline)->hooks->hook ? (timeline)->hooks->hook((timeline), __VA_ARGS__) : (void)0)

/* Begins the track, unless that has been done. */
void track_show(struct timeline *timeline, struct track *track);
/* Shows the track and all its open spans, for something inside them. */
void track_enter_spans(struct timeline *timeline, struct track *track);
void track_open_span(struct track *track, const struct label *label, int64_t start_ns);
/* Ends span `at`, which is shown if it is kept or has been entered. `call` may be NULL. */
void track_close_span(struct timeline *timeline, struct track *track, size_t at, int64_t end_ns,
		      const struct call *call, bool is_kept);
