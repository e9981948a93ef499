/* The states of a thread that ovni's events tell, as spans: paused, off its CPU,
 * in a region of a runtime's model, or with some value in a mark. */
#include "cli/formats/track.h"
#include "cli/trace/models/models.h"

/* The emulator's own limit; only states that never end reach it. */
enum { STATE_DEPTH_LIMIT = 512 };

/* A thread that does not run does so for one reason at a time: the first. */
static void stop_running(const struct timeline *timeline, struct track *track, enum span_kind why,
			 int64_t clock_ns)
{
	if (!track->stopped_by && timeline_has_kind(timeline, why)) {
		track->stopped_by = why;
		track->stop_clock_ns = clock_ns;
	}
}

static void run_again(struct timeline *timeline, struct track *track, enum span_kind why,
		      int64_t clock_ns)
{
	if (track->stopped_by != why)
		return;
	track->stopped_by = 0;
	/* The waits of ovnitrace are calls, and their pauses take no time. */
	if (clock_ns > track->stop_clock_ns)
		track_add_span(timeline, track, why, why == SPAN_PAUSE ? "paused" : "off its CPU",
			       "pause", track->stop_clock_ns, clock_ns);
}

static void take_model_event(struct timeline *timeline, struct track *track,
			     const struct event *event)
{
	const struct event_info *info = event_info_find(event->mcv);
	enum event_role role = info ? info->role : ROLE_POINT;
	if (!timeline_has_kind(timeline, role == ROLE_POINT ? SPAN_EVENT : SPAN_STATE))
		return;
	if (role == ROLE_LEAVE) {
		track_close_span(timeline, track, SPAN_STATE, event->mcv, event->clock_ns, NULL);
	} else if (role == ROLE_ENTER && track->depth >= STATE_DEPTH_LIMIT) {
		timeline->states_left_out++;
	} else if (role == ROLE_ENTER) {
		track_open_span(timeline, track,
				timeline_label(timeline, SPAN_STATE, info->text, "state"),
				info->partner, event->clock_ns);
	} else {
		/* Its code, and its sentence up to where that turns to the payload. */
		const char *text = info ? info->text : "unknown event";
		char *name =
			format_string("%c%c%c %.*s", (char)event->mcv, (char)(event->mcv >> 8),
				      (char)(event->mcv >> 16), (int)strcspn(text, ":%"), text);
		track_add_span(timeline, track, SPAN_EVENT, name, "event", event->clock_ns,
			       event->clock_ns);
		free(name);
	}
}

void states_take_event(struct timeline *timeline, struct track *track, const struct event *event)
{
	char model = (char)event->mcv;
	/* Within a call, it is ovnitrace that cools the thread. */
	bool cools = event->mcv == EVENT_COOL && (!event->stream->format || !track->depth);
	if (event->mcv == EVENT_PAUSE || (cools && timeline->hooks->pause_includes_cooling))
		stop_running(timeline, track, SPAN_PAUSE, event->clock_ns);
	else if (event->mcv == EVENT_RESUME)
		run_again(timeline, track, SPAN_PAUSE, event->clock_ns);
	else if (event->mcv == MCV('K', 'C', 'O'))
		stop_running(timeline, track, SPAN_OFF_CPU, event->clock_ns);
	else if (event->mcv == MCV('K', 'C', 'I'))
		run_again(timeline, track, SPAN_OFF_CPU, event->clock_ns);
	/* The replay has made calls and flushes of the rest of these two. */
	else if (model != 'O' && model != 'M')
		take_model_event(timeline, track, event);
}

void states_take_mark(struct timeline *timeline, struct track *track, int type, int64_t value,
		      int64_t clock_ns)
{
	const struct trace *trace = timeline->job->trace;
	const char *title = trace->mark_types[type].title ?: "mark";
	const char *text = trace_mark_label(trace, type, value);
	char *name = format_string("%s:%s%s", title, text ? " " : "", text ?: "");
	const struct label *label = timeline_label(timeline, SPAN_MARK, name, "mark");
	free(name);
	track_close_span(timeline, track, SPAN_MARK, (uint64_t)type, clock_ns, NULL);
	track_open_span(timeline, track, label, (uint64_t)type, clock_ns)->value = text ? 0 : value;
}

void states_finish(struct timeline *timeline, struct track *track)
{
	int64_t clock_ns = track->thread->end_ns;
	if (track->stopped_by)
		run_again(timeline, track, track->stopped_by, clock_ns);
	while (track->depth) {
		const struct span *span = &track->spans[track->depth - 1];
		track_close_span(timeline, track, span->label->kind, span->key, clock_ns, NULL);
	}
}
