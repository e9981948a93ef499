/* Runs the pass, and hands what it sees to the sections and to the caller. */
#include "cli/analysis/counting.h"
#include "cli/base/memory.h"

const struct section *const sections[SECTION_COUNT] = {
#define SECTION(name) &name##_section,
#include "cli/analysis/sections.def"
#undef SECTION
};

#define TELL_LISTENERS(context, hook, ...) TELL_LISTENERS_FROM(0, context, hook, __VA_ARGS__)
#define TELL_LISTENERS_FROM(first, context, hook, ...) \
	do { \
		const struct pass *pass = ((struct analysis *)(context))->pass; \
		for (size_t i = (first); i < pass->listener_count; i++) \
			if (pass->listeners[i].hooks->hook) \
				pass->listeners[i].hooks->hook(pass->listeners[i].context, \
							       __VA_ARGS__); \
	} while (0)

#define FOR_EACH_SECTION(id, set) \
	for (unsigned rest = (set), id; rest && ((id) = __builtin_ctz(rest), true); \
	     rest &= rest - 1)

static bool is_filtered(const struct analysis *analysis)
{
	return analysis->pass->selection;
}

void pass_change_working(struct analysis *analysis, const struct thread *thread, int64_t clock_ns,
			 int change)
{
	const struct pass *pass = analysis->pass;
	int64_t time_ns = clock_ns - pass->origin_ns;
	if (pass->selection) {
		if (thread->index >= pass->selection->thread_count ||
		    !pass->selection->threads[thread->index].is_selected)
			return;
		time_ns = selection_time_ns(pass->selection, NULL, clock_ns);
	}
	FOR_EACH_SECTION (id, pass->follow_working)
		sections[id]->change_working(pass->states[id], time_ns, change);
}

static void on_event(void *context, const struct event *event)
{
	TELL_LISTENERS(context, event, event);
}

static void on_record(void *context, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	if (kind == RECORD_LOSS && fields_number(fields, FIELD_EVENTS, 0))
		activity_gap(context, thread, clock_ns);
	if (kind == RECORD_IMAGE && is_filtered(context))
		selection_new_image(context, thread, clock_ns);
	TELL_LISTENERS(context, record, thread, kind, fields, clock_ns);
}

static void on_sample(void *context, const struct sample *sample)
{
	TELL_LISTENERS(context, sample, sample);
}

static void on_unsampled(void *context, const struct sample *rest)
{
	TELL_LISTENERS(context, unsampled, rest);
}

static void on_flush(void *context, struct thread *thread, int64_t start_ns, int64_t end_ns)
{
	TELL_LISTENERS(context, flush, thread, start_ns, end_ns);
}

static void on_phase_begin(void *context, const struct phase *phase)
{
	((struct analysis *)context)->pass->has_pause |= phase->kind == PHASE_IS_PAUSE;
	if (is_filtered(context))
		selection_phase_edge(context, phase, false);
	TELL_LISTENERS(context, phase_begin, phase);
}

static void on_phase_end(void *context, const struct phase *phase)
{
	if (is_filtered(context))
		selection_phase_edge(context, phase, true);
	TELL_LISTENERS(context, phase_end, phase);
}

static void on_stay_begin(void *context, const struct stay *stay)
{
	if (stay->state->kind == STAY_STOPPED)
		activity_stop_begin(context, stay);
	TELL_LISTENERS(context, stay_begin, stay);
}

static void on_stay_end(void *context, const struct stay *stay)
{
	if (stay->state->kind == STAY_STOPPED) {
		activity_stop_end(context, stay);
		if (is_filtered(context))
			selection_take_stop(context, stay);
	}
	TELL_LISTENERS(context, stay_end, stay);
}

static void on_mark(void *context, struct thread *thread, int type, int64_t value, int64_t clock_ns)
{
	TELL_LISTENERS(context, mark, thread, type, value, clock_ns);
}

static void on_link(void *context, const struct link *link)
{
	TELL_LISTENERS(context, link, link);
}

static void on_moved(void *context, const struct thread *thread, enum direction direction, int peer,
		     uint64_t bytes)
{
	TELL_LISTENERS(context, mpi.moved, thread, direction, peer, bytes);
}

static void on_matched(void *context, const struct message_end *sent,
		       const struct message_end *received)
{
	TELL_LISTENERS(context, mpi.matched, sent, received);
}

static void on_mpi_call(void *context, const struct mpi_call *call)
{
	TELL_LISTENERS(context, mpi.call, call);
}

static void on_still_locked_out(void *context, const struct thread *thread, int64_t since_ns,
				const struct holder *holder)
{
	TELL_LISTENERS(context, still_locked_out, thread, since_ns, holder);
}

static void on_thread_begin(void *context, struct thread *thread)
{
	runs_thread_begin(context, thread);
	activity_thread_begin(context, thread);
	if (is_filtered(context))
		selection_thread_begin(context, thread);
	TELL_LISTENERS(context, thread_begin, thread);
}

static void on_thread_end(void *context, struct thread *thread)
{
	if (is_filtered(context))
		selection_thread_end(context, thread);
	activity_thread_end(context, thread);
	TELL_LISTENERS(context, thread_end, thread);
}

ALWAYS_INLINE unsigned topics_of(const struct call *call, enum activity activity)
{
	enum call_group group = call_table[call->id].group;
	unsigned topics = ANY_CALL | (group == GROUP_OMP ? OPENMP_CALL : 0);
	if (call->effect == EFFECT_ENCLOSE)
		return topics;
	if (call->file || call->to_file)
		topics |= CALL_ON_FILE;
	if (activity == ACTIVITY_LOCK)
		topics |= LOCK_WAIT;
	if (call->effect == EFFECT_UNLOCK)
		topics |= LOCK_RELEASE;
	if (call->outcome == OUTCOME_UNFINISHED)
		topics |= UNFINISHED_CALL;
	if (call->thread->process->rank >= 0)
		topics |= CALL_OF_RANK;
	if (fields_has(call->fields, FIELD_INJECTED))
		topics |= INJECTED_CALL;
	if (call->error || fields_has(call->fields, FIELD_DATA))
		topics |= TELLING_CALL;
	if (call->image->heap)
		topics |= CALL_UNDER_HEAP;
	return topics;
}

static __attribute__((noinline)) void add_any_call(struct analysis *analysis,
						   const struct call *call)
{
	struct pass *pass = analysis->pass;
	enum activity activity = activity_call_end(analysis, call);
	count_activity(&analysis->totals, call, call->effect, activity);
	FOR_EACH_SECTION (id, pass->takers[topics_of(call, activity)])
		sections[id]->add_call(analysis, pass->states[id], call, activity);
}

static void add_filtered_call(struct analysis *analysis, const struct call *call)
{
	struct pass *pass = analysis->pass;
	enum activity activity = activity_call_end(analysis, call);
	struct call part;
	bool is_selected = selection_take_call(analysis, call, activity, &part);
	if (is_selected) {
		count_activity(&analysis->totals, &part, call->effect, activity);
		count_activity(&pass->selection->threads[call->thread->index].totals, &part,
			       call->effect, activity);
	}
	FOR_EACH_SECTION (id, pass->takers[topics_of(call, activity)]) {
		const struct section *section = sections[id];
		if (!section->obeys_filter)
			section->add_call(analysis, pass->states[id], call, activity);
		else if (is_selected)
			section->add_call(analysis, pass->states[id], &part, activity);
		else if (section->add_left_out)
			section->add_left_out(analysis, pass->states[id], call, activity);
	}
}

void pass_begin_enclosing(const struct pass *pass, const struct call *call)
{
	FOR_EACH_SECTION (id, pass->follow_enclosing)
		sections[id]->begin_enclosing_call(pass->states[id], call);
}

static void end_call(void *context, const struct call *call)
{
	/* Each branch is compiled for its own direction. */
	if (call->effect == EFFECT_WRITE) {
		if (count_quick_transfer(context, call, true))
			return;
	} else if (call->effect == EFFECT_READ) {
		if (count_quick_transfer(context, call, false))
			return;
	}
	add_any_call(context, call);
}

static void on_call_begin(void *context, const struct call *call)
{
	activity_call_begin(context, call);
	TELL_LISTENERS_FROM(pass->first_call_listener, context, call_begin, call);
}

static void on_call_end(void *context, const struct call *call)
{
	if (is_filtered(context))
		add_filtered_call(context, call);
	else
		end_call(context, call);
	TELL_LISTENERS_FROM(pass->first_call_listener, context, call_end, call);
}

/* Hooks on every event or call cost time, so they are set only if someone has one. */
static void listen_to(struct pass *pass, struct replay_hooks *ours,
		      const struct replay_hooks *hooks, void *context)
{
	if (!hooks)
		return;
	if (pass->first_call_listener == pass->listener_count && !hooks->call_begin &&
	    !hooks->call_end)
		pass->first_call_listener++;
	pass->listeners[pass->listener_count++] = (struct listener){hooks, context};
	if (hooks->link)
		ours->link = on_link;
	if (hooks->mpi.matched)
		ours->mpi = (struct mpi_hooks){on_moved, on_matched, on_mpi_call};
	if (hooks->still_locked_out)
		ours->still_locked_out = on_still_locked_out;
	if (hooks->event)
		ours->event = on_event;
	if (hooks->call_begin)
		ours->call_begin = on_call_begin;
	if (hooks->call_end)
		ours->call_end = on_call_end;
}

static void begin_section(struct analysis *analysis, struct replay_hooks *ours, enum section_id id)
{
	struct pass *pass = analysis->pass;
	const struct section *section = sections[id];
	if (section->state_size)
		pass->states[id] = allocate(section->state_size);
	if (section->begin)
		section->begin(analysis, pass->states[id]);
	if (section->needs_whole_processes && pass->is_partial)
		return;
	unsigned bit = 1U << id;
	pass->running |= bit;
	pass->follow_working |= section->change_working ? bit : 0;
	pass->follow_enclosing |= section->begin_enclosing_call ? bit : 0;
	for (unsigned topics = 0; topics < TOPICS_LIMIT; topics++)
		pass->takers[topics] |= topics & section->topics ? bit : 0;
	listen_to(pass, ours, &section->hooks, pass->states[id]);
}

static void finish_sections(struct analysis *analysis, unsigned set)
{
	struct pass *pass = analysis->pass;
	FOR_EACH_SECTION (id, set & pass->running) {
		if (pass->finished >> id & 1)
			continue;
		pass->finished |= 1U << id;
		finish_sections(analysis, sections[id]->after);
		pass->finishing = id;
		if (sections[id]->finish)
			sections[id]->finish(analysis, pass->states[id]);
	}
}

struct analysis *analysis_run(struct trace *trace, struct filter *filter,
			      const struct replay_hooks *hooks, void *context)
{
	struct analysis *analysis = allocate(sizeof *analysis);
	struct pass *pass = analysis->pass = allocate(sizeof *pass);
	struct replay_hooks ours = {
		.record = on_record,
		.thread_begin = on_thread_begin,
		.thread_end = on_thread_end,
		.call_begin = activity_call_begin,
		.call_end = end_call,
		.sample = on_sample,
		.unsampled = on_unsampled,
		.flush = on_flush,
		.phase_begin = on_phase_begin,
		.phase_end = on_phase_end,
		.stay_begin = on_stay_begin,
		.stay_end = on_stay_end,
		.mark = on_mark,
		.shows_other_events = hooks && hooks->shows_other_events,
	};
	if (filter && filter->kinds) {
		pass->selection = selection_open(filter);
		pass->is_partial = filter->kinds & ~BY_PROCESS;
		ours.call_end = on_call_end;
	}
	activity_begin(analysis);
	for (enum section_id id = 0; id < SECTION_COUNT; id++)
		begin_section(analysis, &ours, id);
	listen_to(pass, &ours, hooks, context);

	struct replay *replay = analysis->replay = replay_run(trace, &ours, analysis);
	if (!replay) {
		analysis_free(analysis);
		return NULL;
	}
	/* Sections index these freely, also for a thread that never began. */
	(void)ARRAY_AT(pass->threads, pass->thread_count, replay->thread_count);
	(void)ARRAY_AT(pass->processes, pass->process_count, replay->process_count);
	for (size_t i = 0; i < analysis->run_count; i++)
		pass->runs_ns += analysis->runs[i].end_ns - analysis->runs[i].start_ns;
	analysis->duration_ns = pass->selection
					? selection_time_ns(pass->selection, NULL, replay->end_ns)
					: pass->runs_ns;
	finish_sections(analysis, pass->running);
	return analysis;
}

void analysis_free(struct analysis *analysis)
{
	if (!analysis)
		return;
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		if (sections[i]->release)
			sections[i]->release(analysis, analysis->pass->states[i]);
		free(analysis->pass->states[i]);
	}
	activity_release(analysis);
	selection_close(analysis->pass->selection);
	free(analysis->runs);
	replay_free(analysis->replay);
	free(analysis->pass->word_counts);
	free(analysis->pass);
	free(analysis);
}

const struct totals *analysis_thread(const struct analysis *analysis, const struct thread *thread)
{
	if (is_filtered(analysis))
		return &analysis->pass->selection->threads[thread->index].totals;
	return &totals_of_thread(analysis, thread)->totals;
}
