/* For timeline.c and states.c: the open spans of a track, and when the format hears
 * of them. Times given as `clock_ns` are clocks; the others count from the origin. */
#pragma once

#include "cli/formats/timeline.h"

#define CALL_HOOK(timeline, hook, ...) \
	((timeline)->hooks->hook ? (timeline)->hooks->hook((timeline), __VA_ARGS__) : (void)0)

static inline bool timeline_has_kind(const struct timeline *timeline, enum span_kind kind)
{
	return kind < SPAN_FIRST_EXTRA || timeline->hooks->extra_kinds & 1U << kind;
}

/* Also moves `now_ns` on. */
static inline int64_t timeline_time(struct timeline *timeline, int64_t clock_ns)
{
	uint64_t elapsed_ns = (uint64_t)clock_ns - (uint64_t)timeline->origin_ns;
	int64_t time_ns = clock_ns > timeline->origin_ns ? (int64_t)(elapsed_ns & INT64_MAX) : 0;
	timeline->now_ns = MAX(timeline->now_ns, time_ns);
	return time_ns;
}

/* Another library's stream may be unsorted; viewers refuse a step back. */
static inline int64_t track_advance(struct timeline *timeline, struct track *track,
				    int64_t clock_ns)
{
	int64_t time_ns = timeline_time(timeline, clock_ns);
	return track->last_ns = MAX(time_ns, track->last_ns);
}

const struct label *timeline_label(struct timeline *timeline, enum span_kind kind, const char *name,
				   const char *category);

/* By the filters on threads and time. */
bool track_is_wanted(const struct timeline *timeline, const struct track *track, int64_t start_ns,
		     int64_t end_ns);
/* Begins the track, unless that has been done. */
void track_show(struct timeline *timeline, struct track *track);
/* Shows the track and all its open spans, for something inside them. */
void track_enter_spans(struct timeline *timeline, struct track *track);

static inline struct span *track_open_span(struct timeline *timeline, struct track *track,
					   const struct label *label, uint64_t key,
					   int64_t clock_ns)
{
	struct span *span = ARRAY_AT(track->spans, track->deepest, track->depth++);
	*span = (struct span){label, key, .start_ns = track_advance(timeline, track, clock_ns)};
	return span;
}

/* Ends the innermost span of that kind and key, if there is one. It is shown if the
 * filter keeps it or something inside it. `call` is NULL for any other kind. */
void track_close_span(struct timeline *timeline, struct track *track, enum span_kind kind,
		      uint64_t key, int64_t clock_ns, const struct call *call);
/* One that holds no other, and that the filter treats like a call. */
void track_add_span(struct timeline *timeline, struct track *track, enum span_kind kind,
		    const char *name, const char *category, int64_t start_clock_ns,
		    int64_t end_clock_ns);

/* states.c: the spans that no call and no region stands for. */
void states_begin_stay(struct timeline *timeline, struct track *track, const struct stay *stay);
void states_end_stay(struct timeline *timeline, struct track *track, const struct stay *stay);
void states_take_event(struct timeline *timeline, struct track *track, const struct event *event);
void states_take_mark(struct timeline *timeline, struct track *track, int type, int64_t value,
		      int64_t clock_ns);
/* Ends all that is still open when the thread ends. */
void states_finish(struct timeline *timeline, struct track *track);
