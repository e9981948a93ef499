/* Runs the pass, and hands what it sees to the sections and to the caller. */
#include "cli/analysis/counting.h"
#include "cli/analysis/pipes.h"
#include "cli/base/memory.h"

const struct section *const sections[SECTION_COUNT] = {
#define SECTION(name) &name##_section,
#include "cli/analysis/sections.def"
#undef SECTION
};

#define TELL_LISTENERS(context, hook, ...) \
	do { \
		const struct pass *pass = ((struct analysis *)(context))->pass; \
		for (size_t i = 0; i < pass->listener_count; i++) \
			if (pass->listeners[i].hooks->hook) \
				pass->listeners[i].hooks->hook(pass->listeners[i].context, \
							       __VA_ARGS__); \
	} while (0)

static void on_event(void *context, const struct event *event)
{
	TELL_LISTENERS(context, event, event);
}

static void on_record(void *context, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	if (kind == RECORD_LOSS && fields_number(fields, FIELD_EVENTS, 0))
		activity_gap(context, thread, clock_ns);
	TELL_LISTENERS(context, record, thread, kind, fields, clock_ns);
}

static void on_flush(void *context, struct thread *thread, int64_t start_ns, int64_t end_ns)
{
	TELL_LISTENERS(context, flush, thread, start_ns, end_ns);
}

static void on_phase_begin(void *context, const struct phase *phase)
{
	((struct analysis *)context)->pass->has_pause |= phase->kind == PHASE_IS_PAUSE;
	TELL_LISTENERS(context, phase_begin, phase);
}

static void on_phase_end(void *context, const struct phase *phase)
{
	TELL_LISTENERS(context, phase_end, phase);
}

static void on_mark(void *context, struct thread *thread, int type, int64_t value, int64_t clock_ns)
{
	TELL_LISTENERS(context, mark, thread, type, value, clock_ns);
}

static void on_thread_begin(void *context, struct thread *thread)
{
	runs_thread_begin(context, thread);
	activity_thread_begin(context, thread);
	TELL_LISTENERS(context, thread_begin, thread);
}

static void on_thread_end(void *context, struct thread *thread)
{
	activity_thread_end(context, thread);
	TELL_LISTENERS(context, thread_end, thread);
}

static __attribute__((noinline)) void add_any_call(struct analysis *analysis,
						   const struct call *call)
{
	enum activity activity = activity_call_end(analysis, call);
	calls_add(analysis, call, activity);
	if (call_table[call->id].group == GROUP_OMP)
		openmp_add(analysis, call);
	if (call->effect == EFFECT_ENCLOSE)
		return;
	if (call->file || call->to_file) {
		files_add(analysis, call);
		pipes_add(analysis, call, activity);
	}
	if (activity == ACTIVITY_LOCK)
		locks_add(analysis, call);
	if (call_table[call->id].group == GROUP_MPI && call->thread->process->rank >= 0)
		mpi_add(analysis, call);
	if (call->outcome == OUTCOME_UNFINISHED || takes_or_releases_lock(call->effect))
		hangs_add(analysis, call, activity);
	if (call->effect == EFFECT_EXEC && call->outcome == OUTCOME_UNFINISHED)
		tracing_add_exec(analysis, call);
}

static void begin_call(void *context, const struct call *call)
{
	activity_call_begin(context, call);
}

static void end_call(void *context, const struct call *call)
{
	if (call->effect == EFFECT_WRITE
		    ? !count_quick_transfer(context, call, true)
		    : call->effect != EFFECT_READ || !count_quick_transfer(context, call, false))
		add_any_call(context, call);
}

static void on_call_begin(void *context, const struct call *call)
{
	begin_call(context, call);
	TELL_LISTENERS(context, call_begin, call);
}

static void on_call_end(void *context, const struct call *call)
{
	end_call(context, call);
	TELL_LISTENERS(context, call_end, call);
}

/* Hooks on every event or call cost time, so they are set only if someone has one. */
static void listen_to(struct pass *pass, struct replay_hooks *ours,
		      const struct replay_hooks *hooks, void *context)
{
	if (!hooks)
		return;
	pass->listeners[pass->listener_count++] = (struct listener){hooks, context};
	if (hooks->event)
		ours->event = on_event;
	if (hooks->call_begin)
		ours->call_begin = on_call_begin;
	if (hooks->call_end)
		ours->call_end = on_call_end;
}

struct analysis *analysis_run(struct trace *trace, const struct replay_hooks *hooks, void *context)
{
	struct analysis *analysis = allocate(sizeof *analysis);
	struct pass *pass = analysis->pass = allocate(sizeof *pass);
	struct replay_hooks ours = {
		.record = on_record,
		.thread_begin = on_thread_begin,
		.thread_end = on_thread_end,
		.call_begin = begin_call,
		.call_end = end_call,
		.flush = on_flush,
		.phase_begin = on_phase_begin,
		.phase_end = on_phase_end,
		.mark = on_mark,
	};
	activity_begin(analysis);
	pass->pipes = pipes_open();
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		if (sections[i]->state_size)
			pass->states[i] = allocate(sections[i]->state_size);
		if (sections[i]->begin)
			sections[i]->begin(analysis, pass->states[i]);
		listen_to(pass, &ours, &sections[i]->hooks, pass->states[i]);
	}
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
		analysis->duration_ns += analysis->runs[i].end_ns - analysis->runs[i].start_ns;
	for (size_t i = SECTION_COUNT; i-- > 0;)
		if (sections[i]->finish)
			sections[i]->finish(analysis, pass->states[i]);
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
	pipes_close(analysis->pass->pipes);
	free(analysis->runs);
	if (analysis->replay)
		replay_free(analysis->replay);
	free(analysis->pass);
	free(analysis);
}

const struct totals *analysis_thread(const struct analysis *analysis, const struct thread *thread)
{
	return &totals_of_thread(analysis, thread)->totals;
}
