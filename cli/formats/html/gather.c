/* The replay's hooks: what each call, record and event adds to the chart. */
#include "cli/analysis/analysis.h"
#include "cli/formats/html/chart.h"
#include "cli/trace/models/models.h"

/* What ends an open stretch. A region of another model has the MCV of its end. */
enum { KEY_REGION = 1, KEY_UNTRACED, KEY_PAUSE, KEY_OFF_CPU, KEY_FIRST_MARK };

static bool is_mpi(const struct call *call)
{
	return call->id ? call_table[call->id].group == GROUP_MPI : !strncmp(call->name, "MPI_", 4);
}

static enum state state_of_call(struct chart *chart, const struct call *call)
{
	static const enum state states[ACTIVITY_COUNT] = {
		[ACTIVITY_OTHER] = STATE_CALL,	[ACTIVITY_LOCK] = STATE_LOCK,
		[ACTIVITY_WAIT] = STATE_WAIT,	[ACTIVITY_IO] = STATE_IO,
		[ACTIVITY_SLEEP] = STATE_SLEEP,
	};
	if (is_mpi(call))
		return STATE_MPI;
	if (!call->id || call->effect == EFFECT_ENCLOSE)
		return STATE_REGION;
	return states[activity_of(&chart->futex_sites, call)];
}

static struct stretch stretch_named(struct chart *chart, const char *name, enum state state,
				    enum shelf shelf, int64_t start_ns)
{
	return (struct stretch){
		.shelf = shelf,
		.label = {.name = details_name(&chart->lanes.details, name), .state = state},
		.start_ns = start_ns,
	};
}

/* The filters on calls leave out all that is no call, but for its length and for loss. */
static void add_stretch(struct chart *chart, const struct thread *thread,
			const struct stretch *stretch, int64_t end_ns)
{
	int64_t ns = chart_time(chart, end_ns) - chart_time(chart, stretch->start_ns);
	if (stretch->label.state == STATE_LOST || export_keeps_duration(chart->filter, ns))
		chart_place(chart, thread, stretch, end_ns,
			    stretch->mark_value ? &(struct call){.mark_value = stretch->mark_value}
						: NULL);
	if (stretch->shelf == SHELF_CALLS || stretch->shelf == SHELF_TRACER) {
		if (!chart_thread(chart, thread)->blocking_depth)
			chart_count_stretch(chart, thread, stretch->label.state, stretch->start_ns,
					    end_ns);
	}
}

static void open_stretch(struct chart *chart, const struct thread *thread, uint64_t key,
			 struct stretch stretch)
{
	struct chart_thread *track = chart_thread(chart, thread);
	stretch.key = key;
	if (stretch.shelf == SHELF_CALLS)
		stretch.depth = track->open_calls;
	for (size_t i = 0; stretch.shelf == SHELF_REGIONS && i < track->stretch_count; i++)
		stretch.depth += track->stretches[i].shelf == SHELF_REGIONS;
	/* The emulator's own limit; only regions that never end reach it. */
	if (track->stretch_count < 512)
		ARRAY_APPEND(track->stretches, track->stretch_count, stretch);
	else
		chart->items_left_out++;
}

/* The innermost that is open, or NULL. */
static struct stretch *find_stretch(const struct chart_thread *track, uint64_t key)
{
	for (size_t i = track->stretch_count; i-- > 0;)
		if (track->stretches[i].key == key)
			return &track->stretches[i];
	return NULL;
}

static void close_stretch(struct chart *chart, const struct thread *thread, uint64_t key,
			  int64_t end_ns)
{
	struct chart_thread *track = chart_thread(chart, thread);
	struct stretch *stretch = find_stretch(track, key);
	if (!stretch)
		return;
	add_stretch(chart, thread, stretch, end_ns);
	const struct stretch *last = track->stretches + --track->stretch_count;
	memmove(stretch, stretch + 1, (size_t)(last - stretch) * sizeof *stretch);
}

static void on_thread_begin(void *context, struct thread *thread)
{
	struct chart *chart = context;
	*ARRAY_AT(chart->stream_threads, chart->stream_count, thread->stream->index) = thread;
	chart_thread(chart, thread)->seen_ns = thread->start_ns;
	arrows_thread_begin(chart->arrow_finder, thread);
}

static void on_thread_end(void *context, struct thread *thread)
{
	struct chart *chart = context;
	struct chart_thread *track = chart_thread(chart, thread);
	while (track->stretch_count)
		close_stretch(chart, thread, track->stretches[track->stretch_count - 1].key,
			      thread->end_ns);
	free(track->stretches);
	track->stretches = NULL;
	track->has_ended = true;
	struct thread **current =
		ARRAY_AT(chart->stream_threads, chart->stream_count, thread->stream->index);
	if (*current == thread)
		*current = NULL;

	if (!track->row && !filter_thread(chart->filter, thread))
		return;
	chart_count_life(chart, thread);
	if (filter_span(chart->filter, thread->start_ns, thread->end_ns) &&
	    !chart_add_row(chart, thread))
		chart->threads_left_out++;
}

static void on_call_begin(void *context, const struct call *call)
{
	struct chart *chart = context;
	struct chart_thread *track = chart_thread(chart, call->thread);
	track->open_calls++;
	bool may_block = call->effect != EFFECT_NONE && call->effect != EFFECT_ENCLOSE;
	if (!track->blocking_depth && (may_block || is_mpi(call)))
		track->blocking_depth = track->open_calls;
	track->seen_ns = call->start_ns;
	arrows_call_begin(chart->arrow_finder, call);
}

static void on_call_end(void *context, const struct call *call)
{
	struct chart *chart = context;
	struct chart_thread *track = chart_thread(chart, call->thread);
	enum state state = state_of_call(chart, call);
	if (!track->blocking_depth || track->blocking_depth >= track->open_calls) {
		track->blocking_depth = 0;
		chart_count_stretch(chart, call->thread, state, call->start_ns, call->end_ns);
	}
	track->open_calls--;
	track->seen_ns = call->end_ns;

	if (!chart->filter->kinds || filter_call(chart->filter, call)) {
		struct stretch stretch = {
			.shelf = SHELF_CALLS,
			.depth = call->depth,
			.label.name = details_call_name(&chart->lanes.details, call),
			.label.state = state,
			.label.outcome = call->error			 ? OUTCOME_FAILED
					 : call->outcome <= OUTCOME_LOST ? call->outcome
									 : OUTCOME_RETURNED,
			.start_ns = call->start_ns,
		};
		chart->call_count++;
		bool name_says_all =
			!call->id && state == STATE_REGION && call->mark_type >= 0 &&
			trace_mark_label(chart->trace, call->mark_type, call->mark_value);
		chart_place(chart, call->thread, &stretch, call->end_ns,
			    name_says_all ? NULL : call);
	}
	arrows_call_end(chart->arrow_finder, call);
}

static void on_flush(void *context, struct thread *thread, int64_t start_ns, int64_t end_ns)
{
	/* libovni flushes once more after the thread's end. */
	if (chart_thread(context, thread)->has_ended)
		return;
	struct stretch flush =
		stretch_named(context, "trace flush", STATE_TRACER, SHELF_TRACER, start_ns);
	add_stretch(context, thread, &flush, end_ns);
}

static void add_phase(struct chart *chart, const struct phase *phase)
{
	int64_t start_ns = chart_time(chart, phase->start_ns);
	if (chart->filter->kinds & BY(TO) && start_ns > chart->filter->to_ns)
		return;
	/* Of those before --from, only the last is still going on. */
	if (chart->phase_count && start_ns <= chart_start(chart))
		free(chart->phases[--chart->phase_count].name);
	if (chart->phase_count > PHASE_LIMIT) {
		chart->phases_left_out++;
		return;
	}
	/* The first one too many is kept to end the one before it. */
	bool is_beyond = chart->phase_count == PHASE_LIMIT;
	chart->phases_left_out += is_beyond;
	char *name = copy_string(is_beyond ? "(later phases)" : phase->name);
	ARRAY_APPEND(chart->phases, chart->phase_count, (struct kept_phase){name, start_ns});
}

static void on_phase_begin(void *context, const struct phase *phase)
{
	if (phase->kind == PHASE_IS_MARK)
		add_phase(context, phase);
	else if (phase->kind == PHASE_IS_REGION)
		open_stretch(context, phase->thread, KEY_REGION,
			     stretch_named(context, phase->name, STATE_REGION, SHELF_REGIONS,
					   phase->start_ns));
	else
		open_stretch(context, phase->thread, KEY_UNTRACED,
			     stretch_named(context, "tracing of the process is paused", STATE_LOST,
					   SHELF_REGIONS, phase->start_ns));
}

static void on_phase_end(void *context, const struct phase *phase)
{
	if (phase->kind != PHASE_IS_MARK)
		close_stretch(context, phase->thread,
			      phase->kind == PHASE_IS_REGION ? KEY_REGION : KEY_UNTRACED,
			      phase->end_ns);
}

static void on_record(void *context, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	struct chart *chart = context;
	arrows_record(chart->arrow_finder, thread, kind, fields);
	if (kind != RECORD_LOSS || !fields_number(fields, FIELD_EVENTS, 0))
		return;
	struct chart_thread *track = chart_thread(chart, thread);
	struct stretch gap = stretch_named(chart, "lost", STATE_LOST, SHELF_CALLS, track->seen_ns);
	chart_place(chart, thread, &gap, clock_ns, &(struct call){.fields = fields});
	chart_count_stretch(chart, thread, STATE_LOST, gap.start_ns, clock_ns);
	track->seen_ns = clock_ns;
}

/* A mark of a single type holds its value until it is set again. */
static void on_mark(void *context, struct thread *thread, int type, int64_t value, int64_t clock_ns)
{
	struct chart *chart = context;
	close_stretch(chart, thread, KEY_FIRST_MARK + type, clock_ns);
	const char *title = chart->trace->mark_types[type].title ?: "mark";
	const char *label = trace_mark_label(chart->trace, type, value);
	char *name = format_string("%s:%s%s", title, label ? " " : "", label ?: "");
	struct stretch mark = stretch_named(chart, name, STATE_REGION, SHELF_MARKS, clock_ns);
	mark.depth = type;
	mark.mark_value = label ? 0 : value;
	open_stretch(chart, thread, KEY_FIRST_MARK + type, mark);
	free(name);
}

/* Pairs of events become regions; the others show as ticks, named by their code. */
static void add_model_event(struct chart *chart, const struct thread *thread,
			    const struct event *event)
{
	const struct event_info *info = event_info_find(event->mcv);
	if (info && info->role == ROLE_ENTER) {
		open_stretch(chart, thread, info->partner,
			     stretch_named(chart, info->text, STATE_REGION, SHELF_REGIONS,
					   event->clock_ns));
	} else if (info && info->role == ROLE_LEAVE) {
		close_stretch(chart, thread, event->mcv, event->clock_ns);
	} else {
		/* The sentence, up to where it turns to the payload. */
		const char *text = info ? info->text : "unknown event";
		char *name =
			format_string("%c%c%c %.*s", (char)event->mcv, (char)(event->mcv >> 8),
				      (char)(event->mcv >> 16), (int)strcspn(text, ":%"), text);
		struct stretch tick =
			stretch_named(chart, name, STATE_REGION, SHELF_EVENTS, event->clock_ns);
		add_stretch(chart, thread, &tick, event->clock_ns);
		free(name);
	}
}

/* Inside a call that blocks, the call already says why the thread does not run. */
static void stop_running(struct chart *chart, const struct thread *thread, uint64_t key,
			 const char *name, enum state state, int64_t clock_ns)
{
	const struct chart_thread *track = chart_thread(chart, thread);
	if (!track->blocking_depth && !find_stretch(track, KEY_PAUSE) &&
	    !find_stretch(track, KEY_OFF_CPU))
		open_stretch(chart, thread, key,
			     stretch_named(chart, name, state, SHELF_CALLS, clock_ns));
}

static void on_event(void *context, const struct event *event)
{
	struct chart *chart = context;
	uint32_t mcv = event->mcv;
	if (mcv == EVENT_MARK_PUSH || mcv == EVENT_MARK_POP || mcv == EVENT_RECORD)
		return;
	const struct thread *thread =
		*ARRAY_AT(chart->stream_threads, chart->stream_count, event->stream->index);
	if (!thread)
		return;
	if (mcv == EVENT_COOL || mcv == EVENT_PAUSE) {
		/* ovnitrace itself pauses a thread only within a call. */
		if (!event->stream->format || !chart_thread(chart, thread)->open_calls)
			stop_running(chart, thread, KEY_PAUSE, "paused", STATE_WAIT,
				     event->clock_ns);
	} else if (mcv == MCV('K', 'C', 'O')) {
		stop_running(chart, thread, KEY_OFF_CPU, "off its CPU", STATE_OFF_CPU,
			     event->clock_ns);
	} else if (mcv == EVENT_RESUME || mcv == MCV('K', 'C', 'I')) {
		close_stretch(chart, thread, mcv == EVENT_RESUME ? KEY_PAUSE : KEY_OFF_CPU,
			      event->clock_ns);
	} else if ((char)mcv != 'O' && (char)mcv != 'M') {
		add_model_event(chart, thread, event);
	}
}

const struct replay_hooks chart_hooks = {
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
};
