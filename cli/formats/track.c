#include "cli/formats/track.h"
#include "cli/base/escape.h"
#include "cli/base/memory.h"

const struct label *timeline_label(struct timeline *timeline, enum span_kind kind, const char *name,
				   const char *category)
{
	struct buffer *key = &timeline->label_key;
	key->size = 0;
	buffer_add_little(key, kind, 1);
	/* Two models may have a state of one name. */
	if (kind == SPAN_STATE || kind == SPAN_IDLE)
		buffer_add(key, category, strlen(category) + 1);
	buffer_add_string(key, name);
	struct label *label =
		table_object_bytes(&timeline->labels, key->bytes, key->size, sizeof *label);
	if (!label->id)
		*label = (struct label){timeline->labels.count, kind,
					escape_to_utf8(name, strlen(name)), category};
	return label;
}

bool track_is_wanted(const struct timeline *timeline, const struct track *track, int64_t start_ns,
		     int64_t end_ns)
{
	return !timeline->filter->kinds ||
	       (filter_thread(timeline->filter, track->thread) &&
		filter_span(timeline->filter, timeline->origin_ns + start_ns,
			    timeline->origin_ns + end_ns));
}

void track_show(struct timeline *timeline, struct track *track)
{
	if (track->is_shown)
		return;
	track->is_shown = true;
	track->index = timeline->track_count;
	ARRAY_APPEND(timeline->tracks, timeline->track_count, track);
	CALL_HOOK(timeline, track_begin, track);
}

void track_enter_spans(struct timeline *timeline, struct track *track)
{
	track_show(timeline, track);
	for (; track->entered < track->depth; track->entered++)
		CALL_HOOK(timeline, enter, track, &track->spans[track->entered]);
}

static void leave_span(struct timeline *timeline, struct track *track, size_t at, int64_t end_ns,
		       const struct call *call)
{
	track_enter_spans(timeline, track);
	for (size_t i = track->depth - 1; timeline->hooks->must_nest && i > at; i--) {
		track->spans[i].end_ns = end_ns;
		CALL_HOOK(timeline, leave, track, &track->spans[i]);
		track->spans[i].start_ns = end_ns;
		track->entered--;
	}
	track->spans[at].end_ns = end_ns;
	track->spans[at].call = call;
	if (call && timeline->hooks->call_values >= VALUES_RECORDED)
		values_add_recorded(&timeline->values, call);
	if (call && timeline->hooks->call_values == VALUES_DERIVED)
		values_add_derived(&timeline->values, call);
	if (!call && track->spans[at].label->kind == SPAN_STATE && track->spans[at].value)
		values_add_number(&timeline->values, FIELD_TASK, track->spans[at].value);
	CALL_HOOK(timeline, leave, track, &track->spans[at]);
	values_clear(&timeline->values);
	track->entered--;
}

static bool is_kept(const struct timeline *timeline, const struct track *track,
		    const struct span *span, int64_t end_ns)
{
	enum span_kind kind = span->label->kind;
	bool is_stay = kind >= SPAN_PAUSE && kind <= SPAN_IDLE;
	if ((is_stay && !filter_duration(timeline->filter, end_ns - span->start_ns)) ||
	    (kind == SPAN_PAUSE && end_ns == span->start_ns))
		return false;
	return track_is_wanted(timeline, track, span->start_ns, end_ns);
}

void track_close_span(struct timeline *timeline, struct track *track, enum span_kind kind,
		      uint64_t key, int64_t clock_ns, const struct call *call)
{
	size_t at = track->depth;
	while (at && (track->spans[at - 1].key != key || track->spans[at - 1].label->kind != kind))
		at--;
	if (!at--)
		return;
	int64_t end_ns = track_advance(timeline, track, clock_ns);
	if (at < track->entered ||
	    (call ? !timeline->filter->kinds || filter_call(timeline->filter, call)
		  : is_kept(timeline, track, &track->spans[at], end_ns)))
		leave_span(timeline, track, at, end_ns, call);
	if (at != --track->depth)
		memmove(track->spans + at, track->spans + at + 1,
			(track->depth - at) * sizeof(struct span));
}

void track_add_span(struct timeline *timeline, struct track *track, enum span_kind kind,
		    const char *name, const char *category, int64_t start_clock_ns,
		    int64_t end_clock_ns)
{
	int64_t start_ns = track_advance(timeline, track, start_clock_ns);
	int64_t end_ns = track_advance(timeline, track, end_clock_ns);
	if (!filter_duration(timeline->filter, end_ns - start_ns) ||
	    !track_is_wanted(timeline, track, start_ns, end_ns))
		return;
	const struct label *label = timeline_label(timeline, kind, name, category);
	track_open_span(timeline, track, label, 0, start_clock_ns)->start_ns = start_ns;
	track_close_span(timeline, track, kind, 0, end_clock_ns, NULL);
}

static char *as_utf8(char *string)
{
	char *valid = escape_to_utf8(string, strlen(string));
	free(string);
	return valid;
}

char *track_name(const struct track *track)
{
	const struct thread *thread = track->thread;
	return as_utf8(*thread->name ? copy_string(thread->name)
				     : format_string("thread %d", thread->tid));
}

char *track_process_name(const struct track *track)
{
	const struct process *process = track->thread->process;
	const char *program = process->image->program;
	if (process->rank >= 0)
		return as_utf8(
			format_string("%s%srank %d", program, *program ? " " : "", process->rank));
	return as_utf8(*program ? copy_string(program) : format_string("process %d", process->pid));
}
