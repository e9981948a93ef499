#include "cli/formats/timeline.h"
#include "cli/base/escape.h"
#include "cli/base/memory.h"
#include "cli/formats/track.h"

#include <errno.h>
#include <limits.h>

const char *const note_names[NOTE_KIND_COUNT] = {
	[NOTE_PHASE] = "phase",
	[NOTE_PAUSE] = "tracing_paused",
	[NOTE_RESUME] = "tracing_resumed",
	[NOTE_LOSS] = "loss",
	[NOTE_EXEC] = "exec",
	[NOTE_MARK] = "mark",
};

struct builder {
	struct timeline timeline;
	struct filter *filter;
	struct arrows *arrows;
	int64_t origin_ns;
	/* By thread index, by stream index, by name index and by process index. */
	struct track **tracks, **stream_tracks;
	struct label **call_labels;
	int *pids;
	size_t thread_count, stream_count, call_label_count, process_count;
	/* How often each pid or tid has been given out. */
	struct table id_uses;
};

static int64_t since_origin(const struct builder *builder, int64_t clock_ns)
{
	uint64_t elapsed_ns = (uint64_t)clock_ns - (uint64_t)builder->origin_ns;
	return clock_ns > builder->origin_ns ? (int64_t)(elapsed_ns & INT64_MAX) : 0;
}

static int64_t note_time(struct builder *builder, int64_t clock_ns)
{
	int64_t time_ns = since_origin(builder, clock_ns);
	if (time_ns > builder->timeline.now_ns)
		builder->timeline.now_ns = time_ns;
	return time_ns;
}

/* Another library's stream may be unsorted; viewers refuse a step back. */
static int64_t advance(struct builder *builder, struct track *track, int64_t clock_ns)
{
	int64_t time_ns = note_time(builder, clock_ns);
	return track->last_ns = time_ns > track->last_ns ? time_ns : track->last_ns;
}

static bool is_wanted(const struct builder *builder, const struct track *track, int64_t start_ns,
		      int64_t end_ns)
{
	return !builder->filter->kinds ||
	       (filter_thread(builder->filter, track->thread) &&
		filter_span(builder->filter, builder->origin_ns + start_ns,
			    builder->origin_ns + end_ns));
}

static struct label *find_label(struct builder *builder, enum span_kind kind, const char *name,
				const char *category)
{
	struct table *labels = &builder->timeline.labels;
	char *key = format_string("%d%s", kind, name);
	struct label *label = table_object_bytes(labels, key, strlen(key), sizeof *label);
	if (!label->id)
		*label = (struct label){labels->count, kind, escape_to_utf8(name, strlen(name)),
					category};
	free(key);
	return label;
}

static const struct label *call_label(struct builder *builder, const struct call *call)
{
	struct label **label =
		ARRAY_AT(builder->call_labels, builder->call_label_count, call->name_index);
	if (!*label)
		*label = find_label(builder, SPAN_CALL, call->name,
				    call->id ? call_group_names[call_table[call->id].group]
				    : call->mark_type < 0 ? "mpi"
							  : "mark");
	return *label;
}

static int unique_id(struct builder *builder, int id)
{
	int *uses = table_object(&builder->id_uses, (uint64_t)id, sizeof *uses);
	return (int)(((unsigned)id + (unsigned)(*uses)++ * ALIAS_STEP) & INT_MAX);
}

static void add_whole_span(struct builder *builder, struct track *track, enum span_kind kind,
			   int64_t start_clock_ns, int64_t end_clock_ns)
{
	int64_t start_ns = advance(builder, track, start_clock_ns);
	int64_t end_ns = advance(builder, track, end_clock_ns);
	if (!export_keeps_duration(builder->filter, end_ns - start_ns) ||
	    !is_wanted(builder, track, start_ns, end_ns))
		return;
	track_open_span(track,
			kind == SPAN_FLUSH ? find_label(builder, kind, "trace flush", "flush")
					   : find_label(builder, kind, "paused", "pause"),
			start_ns);
	track_close_span(&builder->timeline, track, track->depth - 1, end_ns, NULL, true);
}

/* Its values have been added. */
static void add_note(struct builder *builder, struct track *track, struct note note,
		     int64_t clock_ns)
{
	note.time_ns = advance(builder, track, clock_ns);
	if (is_wanted(builder, track, note.time_ns, note.time_ns)) {
		track_enter_spans(&builder->timeline, track);
		CALL_HOOK(&builder->timeline, note, track, &note);
	}
	values_clear(&builder->timeline.values);
}

static struct track *track_of(struct builder *builder, struct thread *thread)
{
	struct track **slot = ARRAY_AT(builder->tracks, builder->thread_count, thread->index);
	if (*slot)
		return *slot;
	struct track *track = *slot = allocate(sizeof *track);
	int *pid = ARRAY_AT(builder->pids, builder->process_count, thread->process->index);
	if (!*pid)
		*pid = unique_id(builder, thread->process->pid);
	track->thread = thread;
	track->pid = *pid;
	track->tid = thread->tid == thread->process->pid ? *pid : unique_id(builder, thread->tid);
	track->start_ns = advance(builder, track, thread->start_ns);
	return track;
}

static void on_thread_begin(void *context, struct thread *thread)
{
	struct builder *builder = context;
	builder->stream_tracks[thread->stream->index] = track_of(builder, thread);
	if (builder->arrows)
		arrows_thread_begin(builder->arrows, thread);
}

static void on_thread_end(void *context, struct thread *thread)
{
	struct builder *builder = context;
	struct track *track = track_of(builder, thread);
	track->end_ns = advance(builder, track, thread->end_ns);
	if (is_wanted(builder, track, track->start_ns, track->end_ns))
		track_show(&builder->timeline, track);
	if (track->is_shown)
		CALL_HOOK(&builder->timeline, track_end, track);
	if (builder->stream_tracks[thread->stream->index] == track)
		builder->stream_tracks[thread->stream->index] = NULL;
}

static void on_call_begin(void *context, const struct call *call)
{
	struct builder *builder = context;
	struct track *track = track_of(builder, call->thread);
	if (!builder->filter->kinds || filter_call_name(builder->filter, call))
		track_open_span(track, call_label(builder, call),
				advance(builder, track, call->start_ns));
	if (builder->arrows)
		arrows_call_begin(builder->arrows, call);
}

static void on_call_end(void *context, const struct call *call)
{
	struct builder *builder = context;
	struct track *track = track_of(builder, call->thread);
	const struct label *label = call_label(builder, call);
	for (size_t at = track->depth; at-- > 0;) {
		if (track->spans[at].label == label) {
			track_close_span(&builder->timeline, track, at,
					 advance(builder, track, call->end_ns), call,
					 !builder->filter->kinds ||
						 filter_call(builder->filter, call));
			break;
		}
	}
	if (builder->arrows)
		arrows_call_end(builder->arrows, call);
}

static void on_flush(void *context, struct thread *thread, int64_t start_ns, int64_t end_ns)
{
	struct builder *builder = context;
	/* libovni flushes once more after the thread's end. */
	if (builder->stream_tracks[thread->stream->index])
		add_whole_span(builder, track_of(builder, thread), SPAN_FLUSH, start_ns, end_ns);
}

static void on_phase_begin(void *context, const struct phase *phase)
{
	struct builder *builder = context;
	struct track *track = track_of(builder, phase->thread);
	if (phase->kind == PHASE_IS_REGION) {
		track_open_span(track, find_label(builder, SPAN_REGION, phase->name, "region"),
				advance(builder, track, phase->start_ns));
	} else if (phase->kind == PHASE_IS_MARK) {
		builder->timeline.phase = escape_to_utf8(phase->name, strlen(phase->name));
		values_add_text(&builder->timeline.values, FIELD_NAME, phase->name);
		add_note(builder, track, (struct note){.kind = NOTE_PHASE}, phase->start_ns);
	} else {
		add_note(builder, track, (struct note){.kind = NOTE_PAUSE}, phase->start_ns);
	}
}

static void on_phase_end(void *context, const struct phase *phase)
{
	struct builder *builder = context;
	struct timeline *timeline = &builder->timeline;
	if (phase->kind == PHASE_IS_REGION) {
		struct track *track = track_of(builder, phase->thread);
		size_t at = track->depth - 1;
		while (track->spans[at].label->kind != SPAN_REGION)
			at--;
		int64_t end_ns = advance(builder, track, phase->end_ns);
		track_close_span(timeline, track, at, end_ns, NULL,
				 is_wanted(builder, track, track->spans[at].start_ns, end_ns));
	} else if (phase->kind == PHASE_IS_MARK) {
		if (filter_span(builder->filter, phase->start_ns, phase->end_ns))
			CALL_HOOK(timeline, phase, timeline->phase,
				  since_origin(builder, phase->start_ns),
				  note_time(builder, phase->end_ns));
		free(timeline->phase);
		timeline->phase = NULL;
	} else if (phase->ender) {
		add_note(builder, track_of(builder, phase->ender),
			 (struct note){.kind = NOTE_RESUME}, phase->end_ns);
	}
}

static void on_record(void *context, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	struct builder *builder = context;
	struct values *values = &builder->timeline.values;
	if (builder->arrows)
		arrows_record(builder->arrows, thread, kind, fields);
	if (kind == RECORD_LOSS) {
		struct loss loss = {0};
		loss_add(&loss, fields);
		values_add_number(values, FIELD_EVENTS, (int64_t)loss.events);
		values_add_number(values, FIELD_CALLS, (int64_t)loss.calls);
		values_add_number(values, FIELD_THREADS, (int64_t)loss.threads);
		add_note(builder, track_of(builder, thread),
			 (struct note){.kind = NOTE_LOSS, .loss = loss}, clock_ns);
	} else if (kind == RECORD_MESSAGE) {
		CALL_HOOK(&builder->timeline, message, track_of(builder, thread), fields);
	} else if (kind == RECORD_IMAGE && fields_number(fields, FIELD_CAUSE, 0) == BIRTH_EXEC) {
		values_add_text(values, FIELD_PATH, thread->process->image->path);
		add_note(builder, track_of(builder, thread), (struct note){.kind = NOTE_EXEC},
			 clock_ns);
	}
}

static void on_mark(void *context, struct thread *thread, int type, int64_t value, int64_t clock_ns)
{
	struct builder *builder = context;
	if (filter_wants_calls_only(builder->filter))
		return;
	const char *title = builder->timeline.job->trace->mark_types[type].title;
	values_add_text(&builder->timeline.values, FIELD_NAME, title ? title : "mark");
	values_add_number(&builder->timeline.values, KEY_VALUE, value);
	add_note(builder, track_of(builder, thread), (struct note){.kind = NOTE_MARK}, clock_ns);
}

static void on_event(void *context, const struct event *event)
{
	struct builder *builder = context;
	note_time(builder, event->clock_ns);
	struct track *track =
		*ARRAY_AT(builder->stream_tracks, builder->stream_count, event->stream->index);
	if (!track)
		return;
	if (event->mcv == EVENT_PAUSE)
		track->pause_ns = event->clock_ns;
	/* The waits of ovnitrace are calls, and their pauses take no time. */
	else if (event->mcv == EVENT_RESUME && event->clock_ns > track->pause_ns)
		add_whole_span(builder, track, SPAN_PAUSE, track->pause_ns, event->clock_ns);
}

static void on_arrow(void *context, const struct arrow *found)
{
	struct builder *builder = context;
	struct track *from = track_of(builder, found->from), *to = track_of(builder, found->to);
	struct arrow arrow = *found;
	arrow.from_ns = since_origin(builder, found->from_ns);
	arrow.to_ns = since_origin(builder, found->to_ns);
	if ((arrow.kind != ARROW_CREATE &&
	     !export_keeps_duration(builder->filter, arrow.waited_ns)) ||
	    !is_wanted(builder, from, arrow.from_ns, arrow.from_ns) ||
	    !is_wanted(builder, to, arrow.to_ns, arrow.to_ns))
		return;
	track_show(&builder->timeline, from);
	track_show(&builder->timeline, to);
	CALL_HOOK(&builder->timeline, arrow, &arrow, from, to);
}

static void on_idle(void *context)
{
	struct builder *builder = context;
	if (builder->timeline.hooks->idle)
		builder->timeline.hooks->idle(&builder->timeline);
}

static void free_label(void *label)
{
	free(((struct label *)label)->name);
	free(label);
}

static void builder_free(struct builder *builder)
{
	for (size_t i = 0; i < builder->thread_count; i++) {
		if (builder->tracks[i])
			free(builder->tracks[i]->spans);
		free(builder->tracks[i]);
	}
	if (builder->arrows)
		arrows_close(builder->arrows);
	table_clear(&builder->timeline.labels, free_label);
	table_clear(&builder->id_uses, free);
	values_free(&builder->timeline.values);
	free(builder->timeline.tracks);
	free(builder->tracks);
	free(builder->stream_tracks);
	free(builder->call_labels);
	free(builder->pids);
}

int timeline_run(struct export_job *job, const struct timeline_hooks *hooks, void *context)
{
	static const struct replay_hooks replay_hooks = {
		.event = on_event,
		.record = on_record,
		.thread_begin = on_thread_begin,
		.thread_end = on_thread_end,
		.call_begin = on_call_begin,
		.call_end = on_call_end,
		.flush = on_flush,
		.phase_begin = on_phase_begin,
		.phase_end = on_phase_end,
		.mark = on_mark,
		.idle = on_idle,
	};
	struct builder builder = {
		.timeline = {.job = job,
			     .hooks = hooks,
			     .context = context,
			     .wall_origin_ns = export_wall_origin_ns(job->trace)},
		.origin_ns = job->trace->start_ns,
		.filter = &job->filter,
	};
	if (hooks->arrow)
		builder.arrows = arrows_open(on_arrow, &builder);
	struct replay *replay = replay_run(job->trace, &replay_hooks, &builder);
	if (replay) {
		filter_finish(&job->filter, replay);
		if (hooks->finish)
			hooks->finish(&builder.timeline);
		replay_free(replay);
	}
	builder_free(&builder);
	return replay ? 0 : -EINVAL;
}
