#include "cli/formats/track.h"
#include "cli/base/escape.h"
#include "cli/base/memory.h"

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

void track_open_span(struct track *track, const struct label *label, int64_t start_ns)
{
	*ARRAY_AT(track->spans, track->deepest, track->depth++) =
		(struct span){.label = label, .start_ns = start_ns};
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
	CALL_HOOK(timeline, leave, track, &track->spans[at]);
	values_clear(&timeline->values);
	track->entered--;
}

void track_close_span(struct timeline *timeline, struct track *track, size_t at, int64_t end_ns,
		      const struct call *call, bool is_kept)
{
	if (is_kept || at < track->entered)
		leave_span(timeline, track, at, end_ns, call);
	if (at != --track->depth)
		memmove(track->spans + at, track->spans + at + 1,
			(track->depth - at) * sizeof(struct span));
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
