/* The states of a thread that ovni's events tell, as spans: the stays of the replay,
 * the other events of the models, and the values of marks. */
#include "cli/formats/track.h"

#include <limits.h>

static enum span_kind kind_of(const struct model_state *state)
{
	static const enum span_kind kinds[] = {
		[STAY_STOPPED] = SPAN_PAUSE, [STAY_OFF_CPU] = SPAN_OFF_CPU,
		[STAY_IDLE] = SPAN_IDLE,     [STAY_IN_RUNTIME] = SPAN_STATE,
		[STAY_IN_TASK] = SPAN_STATE,
	};
	return kinds[state->kind];
}

static int free_level(const struct track *track, enum span_kind kind)
{
	uint64_t taken = 0;
	int count = 0;
	for (const struct span *span = track->spans; span && span < track->spans + track->depth;
	     span++) {
		if (span->label->kind != kind)
			continue;
		count++;
		if (span->level < (int)sizeof taken * CHAR_BIT)
			taken |= UINT64_C(1) << span->level;
	}
	return ~taken ? __builtin_ctzll(~taken) : count;
}

void states_begin_stay(struct timeline *timeline, struct track *track, const struct stay *stay)
{
	const struct model_state *state = stay->state;
	if (state->kind == STAY_IMPLIED)
		return;
	enum span_kind kind = kind_of(state);
	const char *category = state->kind == STAY_IN_TASK ? "task"
			       : kind == SPAN_PAUSE	   ? "pause"
							   : state->model;
	int level = free_level(track, kind);
	struct span *span = track_open_span(timeline, track,
					    timeline_label(timeline, kind, state->name, category),
					    state->index, stay->start_ns);
	span->value = stay->task;
	span->level = level;
}

void states_end_stay(struct timeline *timeline, struct track *track, const struct stay *stay)
{
	if (stay->state->kind != STAY_IMPLIED)
		track_close_span(timeline, track, kind_of(stay->state), stay->state->index,
				 stay->end_ns, NULL);
}

void states_take_event(struct timeline *timeline, struct track *track, const struct event *event)
{
	if ((char)event->mcv == 'O' || !timeline_has_kind(timeline, SPAN_EVENT))
		return;
	const struct event_info *info = event_info_find(event->mcv);
	if (info && info->role != ROLE_POINT && info->role != ROLE_CREATE)
		return;
	/* Its code, and its sentence up to where that turns to the payload. */
	const char *text = info ? info->text : "unknown event";
	char *name = format_string("%c%c%c %.*s", (char)event->mcv, (char)(event->mcv >> 8),
				   (char)(event->mcv >> 16), (int)strcspn(text, ":%"), text);
	track_add_span(timeline, track, SPAN_EVENT, name, "event", event->clock_ns,
		       event->clock_ns);
	free(name);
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
	while (track->depth) {
		const struct span *span = &track->spans[track->depth - 1];
		track_close_span(timeline, track, span->label->kind, span->key, clock_ns, NULL);
	}
}
