/* The section on the critical path: it cuts each thread's time into the graph's slices. */
#include "cli/analysis/counting.h"
#include "cli/analysis/path/state.h"
#include "cli/base/memory.h"

#include <errno.h>
#include <signal.h>

/* A transfer that takes longer has blocked, whatever is known of its pipe. */
#define LOST_CPU_LIMIT_NS MILLISECONDS(100)

static struct live_thread *live_of(const struct path_state *state, const struct thread *thread)
{
	const struct pass *pass = state->analysis->pass;
	return thread && thread->index < pass->thread_count ? pass->threads[thread->index].live
							    : NULL;
}

static void add_slice(struct path_state *state, struct stretch *stretch, const struct doing *doing,
		      int64_t end_ns, int64_t sampled_ns)
{
	if (end_ns <= stretch->start_ns && !sampled_ns)
		return;
	stretch->start_ns = MAX(stretch->start_ns, end_ns);
	graph_add(&state->graph, doing, stretch->start_ns, sampled_ns);
}

/* Makes slices of the thread's time until `end_ns`, at which it was at `site`. */
static void settle_at(struct path_state *state, const struct thread *thread, int64_t end_ns,
		      struct site site, int64_t sampled_ns)
{
	struct stretch *stretch = &live_of(state, thread)->stretch;
	for (unsigned i = 0; i < stretch->part_count; i++)
		add_slice(state, stretch, &stretch->parts[i].doing,
			  stretch->start_ns + stretch->parts[i].ns, 0);
	stretch->part_count = 0;
	struct doing doing = {thread, site, .kind = stretch->kind};
	if (state->paused.count && table_get(&state->paused, thread->process->index))
		doing.kind = STEP_UNEXPLAINED;
	if (doing.kind != STEP_COMPUTING)
		doing.site = (struct site){.image = site.image};
	add_slice(state, stretch, &doing, end_ns, sampled_ns);
}

/* An open call's time is left for its end. */
static void settle(struct path_state *state, const struct thread *thread, int64_t end_ns)
{
	const struct live_thread *live = live_of(state, thread);
	if (live && end_ns > live->stretch.start_ns)
		settle_at(state, thread, live->depth ? MIN(end_ns, live->open_ns) : end_ns,
			  (struct site){.image = thread->image}, 0);
}

static void change_kind(struct path_state *state, const struct thread *thread, int64_t clock_ns,
			enum step_kind kind)
{
	settle(state, thread, clock_ns);
	if (live_of(state, thread))
		live_of(state, thread)->stretch.kind = kind;
}

static bool timed_out(const struct call *call)
{
	if (call->outcome != OUTCOME_RETURNED)
		return false;
	if (call->effect == EFFECT_READ)
		return call->file && strcmp(call->file->name, "timerfd") == 0;
	return call->error == ETIMEDOUT || (call->effect == EFFECT_POLL && !call->result) ||
	       (call->error == EAGAIN && call_is(call->id, TRAIT_TIMED));
}

static enum step_kind kind_of_wait(const struct call *call)
{
	if (call->effect == EFFECT_WRITE || call->effect == EFFECT_COPY ||
	    (call->opening && call->opening->has_unread) || call_table[call->id].group == GROUP_MPI)
		return STEP_IO;
	bool may_block = call->waited || call->effect == EFFECT_READ ||
			 call->effect == EFFECT_ACCEPT || !call->id || call->depth;
	if (!may_block || (call->error == EAGAIN && !timed_out(call)) ||
	    (call_is(call->id, TRAIT_BARRIER) && call->result < 0))
		return call->file ? STEP_IO : STEP_CALL;
	if (timed_out(call))
		return STEP_SLEEP;
	return call->end_ns - call->start_ns < SLOW_CALL_NS && call->effect == EFFECT_POLL
		       ? STEP_CALL
		       : STEP_UNEXPLAINED;
}

static bool starts_something(const struct call *call)
{
	return call_is(call->id, TRAIT_STARTS_MPI) ||
	       (!call->error &&
		(call->effect == EFFECT_EXEC || call->effect == EFFECT_FORK ||
		 call->effect == EFFECT_SPAWN || call->effect == EFFECT_CREATE_THREAD));
}

/* Unless a link tells more. */
static enum step_kind kind_of(const struct call *call, enum activity activity)
{
	switch (activity) {
	case ACTIVITY_IO:
		return STEP_IO;
	case ACTIVITY_SLEEP:
		/* Without a time, it waits for a signal. */
		return fields_has(call->fields, FIELD_SIGNAL) ||
				       (!call_succeeded(call) &&
					!fields_has(call->fields, FIELD_TIMEOUT_NS))
			       ? STEP_UNEXPLAINED
			       : STEP_SLEEP;
	case ACTIVITY_OTHER:
		return starts_something(call) ? STEP_STARTUP : STEP_CALL;
	default:
		return kind_of_wait(call);
	}
}

static uint32_t traits_of(const struct call *call)
{
	if (call->lock)
		return call->lock->kind->may_guard_queue ? DOING_QUEUES : 0;
	/* An untraced writer may have taken the room. */
	const struct opening *opening =
		call->end_ns - call->start_ns < LOST_CPU_LIMIT_NS ? call->opening : NULL;
	bool cannot_block =
		call->effect == EFFECT_WAKE || call->effect == EFFECT_UNLOCK ||
		(opening && call->effect == EFFECT_READ && opening->has_unread) ||
		(opening && call->effect == EFFECT_WRITE && call->bytes <= opening->room);
	return cannot_block ? DOING_CANNOT_BLOCK : 0;
}

static void notice_signal(struct path_state *state, const struct call *call)
{
	int64_t signal = fields_number(call->fields, FIELD_SIGNAL, 0);
	if (signal == SIGTERM || signal == SIGINT || signal == SIGKILL || signal == SIGQUIT)
		table_add(&state->stopped_pids, llabs(fields_number(call->fields, FIELD_PID, 0)));
}

static void add_part(struct path_state *state, struct stretch *stretch, const struct doing *doing,
		     struct time_span span)
{
	if (stretch->part_count == STRETCH_PARTS)
		settle_at(state, doing->thread, span.start_ns, doing->site, 0);
	stretch->parts[stretch->part_count++] = (struct stretch_part){*doing, span_ns(span)};
}

static void count_connection(struct path_state *state, const struct call *call)
{
	if (!call_succeeded(call) && call->error != EINPROGRESS)
		return;
	state->accept_count += call->effect == EFFECT_ACCEPT;
	state->connect_count += call->effect == EFFECT_CONNECT;
	if (call_is(call->id, TRAIT_LISTENS))
		table_add(&state->listeners, call->thread->process->index);
}

static void add_call(struct analysis *analysis, void *context, const struct call *call,
		     enum activity activity)
{
	struct path_state *state = context;
	struct live_thread *live = totals_of_thread(analysis, call->thread)->live;
	if (call_table[call->id].group == GROUP_NET)
		count_connection(state, call);
	else if (call_is(call->id, TRAIT_SIGNALS) && !call->error)
		notice_signal(state, call);
	if (live->depth || call->effect == EFFECT_ENCLOSE || (!call->id && call->mark_type >= 0))
		return;
	struct stretch *stretch = &live->stretch;
	struct time_span span = {call->start_ns, call->end_ns};
	/* Either end of a link needs its exact time. */
	bool is_slice = span_ns(span) >= SLOW_CALL_NS || call->waited ||
			call->effect == EFFECT_WAKE || call_table[call->id].group == GROUP_MPI;
	if (is_slice || call->start_ns - stretch->start_ns >= LONG_STRETCH_NS)
		settle_at(state, call->thread, call->start_ns, site_of(call), 0);
	if (!is_slice && stretch_add_again(stretch, call, span_ns(span)))
		return;
	struct doing doing = {call->thread, site_of(call), call->file,
			      .kind = kind_of(call, activity),
			      .traits = is_slice ? traits_of(call) : 0};
	if (activity == ACTIVITY_LOCK)
		doing.lock = (uint64_t)fields_number(call->fields, FIELD_ADDRESS, 1);
	if (is_slice)
		add_slice(state, stretch, &doing, call->end_ns, 0);
	else
		add_part(state, stretch, &doing, span);
}

void path_add_quick_call(struct analysis *analysis, const struct call *call)
{
	add_call(analysis, path_state_of(analysis), call, ACTIVITY_IO);
}

static void on_sample(void *context, const struct sample *sample)
{
	const struct live_thread *live = live_of(context, sample->thread);
	if (live && !live->depth && live->stretch.kind == STEP_COMPUTING)
		settle_at(context, sample->thread, sample->clock_ns, sample->site, sample->user_ns);
}

static void on_flush(void *context, struct thread *thread, int64_t start_ns, int64_t end_ns)
{
	struct live_thread *live = live_of(context, thread);
	if (!live || live->depth)
		return;
	settle(context, thread, start_ns);
	add_slice(context, &live->stretch,
		  &(struct doing){thread, {.image = thread->image}, .kind = STEP_TRACING}, end_ns,
		  0);
}

static bool opening_serves(const struct opening *opening)
{
	return opening && opening->was_serving;
}

static void on_record(void *context, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	/* Its listen came before the window. */
	if (kind == RECORD_DESCRIPTOR && thread->image->is_resumed &&
	    opening_serves(
		    process_opening(thread->process, (int)fields_number(fields, FIELD_FD, -1))))
		table_add(&((struct path_state *)context)->listeners, thread->process->index);
	struct live_thread *live = live_of(context, thread);
	if (kind != RECORD_LOSS || !fields_number(fields, FIELD_EVENTS, 0) || !live || live->depth)
		return;
	settle(context, thread, live->last->end_ns);
	add_slice(context, &live->stretch,
		  &(struct doing){thread, {.image = thread->image}, .kind = STEP_UNEXPLAINED},
		  clock_ns, 0);
}

static void change_pause(struct path_state *state, const struct phase *phase, bool begins)
{
	const struct process *process = phase->thread->process;
	size_t count;
	const struct thread **threads = graph_living_threads(&state->graph, process, &count);
	for (size_t i = 0; i < count; i++)
		settle(state, threads[i], begins ? phase->start_ns : phase->end_ns);
	free(threads);
	if (begins)
		table_add(&state->paused, process->index);
	else
		table_remove(&state->paused, process->index);
}

static void on_phase_begin(void *context, const struct phase *phase)
{
	/* It starts with the exec, of which the new image knows nothing. */
	if (phase->is_loading)
		change_kind(context, phase->thread, INT64_MIN, STEP_STARTUP);
	else if (phase->kind == PHASE_IS_PAUSE && phase->thread)
		change_pause(context, phase, true);
}

static void on_phase_end(void *context, const struct phase *phase)
{
	if (phase->is_loading)
		change_kind(context, phase->thread, phase->end_ns, STEP_COMPUTING);
	else if (phase->kind == PHASE_IS_PAUSE && phase->thread)
		change_pause(context, phase, false);
}

static void on_stay_begin(void *context, const struct stay *stay)
{
	if (stay->state->kind == STAY_STOPPED)
		change_kind(context, stay->thread, stay->start_ns, STEP_UNEXPLAINED);
}

static void on_stay_end(void *context, const struct stay *stay)
{
	if (stay->state->kind == STAY_STOPPED)
		change_kind(context, stay->thread, stay->end_ns, STEP_COMPUTING);
}

static void count_link(const struct path_state *state, const struct link *link)
{
	const struct process *from = link->from->process, *to = link->to->process;
	bool feeds_sibling = link->kind == LINK_DATA && from != to && from->parent == to->parent;
	struct thread_totals *totals =
		totals_of_thread(state->analysis, feeds_sibling ? from->first_thread : link->from);
	if (feeds_sibling)
		totals->sibling_wakes += totals->sibling_wakes < UINT16_MAX;
	else if (link->kind == LINK_WAKE)
		totals->wakes += totals->wakes < UINT16_MAX;
}

static void on_link(void *context, const struct link *link)
{
	struct path_state *state = context;
	count_link(state, link);
	settle(state, link->from, link->from_ns);
	graph_link(&state->graph, link);
}

static void end_run(struct path_state *state)
{
	graph_end_run(&state->graph, state->last_process ? state->last_process->last_thread : NULL);
	state->last_process = NULL;
}

static bool is_starting_child(const struct path_state *state, const struct thread *thread)
{
	const struct live_thread *live = live_of(state, thread);
	return live && live->depth &&
	       (live->open_effect == EFFECT_SPAWN || live->open_effect == EFFECT_FORK);
}

static const struct thread *starter_in(const struct path_state *state, const struct process *parent)
{
	if (is_starting_child(state, parent->first_thread))
		return parent->first_thread;
	size_t count;
	const struct thread **threads = graph_living_threads(&state->graph, parent, &count);
	while (count && !is_starting_child(state, threads[count - 1]))
		count--;
	const struct thread *starter = count ? threads[count - 1] : NULL;
	free(threads);
	return starter;
}

/* The link comes when the creating call returns, which for system() is too late. */
static void link_to_open_call(struct path_state *state, struct thread *thread)
{
	const struct process *parent = thread->process->parent;
	struct thread *creator = thread->creator;
	if (!creator && parent && thread == thread->process->first_thread)
		creator = (struct thread *)starter_in(state, parent);
	const struct live_thread *live = live_of(state, creator);
	if (live)
		on_link(state, &(struct link){LINK_CREATE, creator, thread,
					      live->depth ? live->open_ns : thread->start_ns,
					      thread->start_ns, 0});
}

static void on_thread_begin(void *context, struct thread *thread)
{
	struct path_state *state = context;
	if (state->run_count != state->analysis->run_count)
		end_run(state);
	state->run_count = state->analysis->run_count;
	live_of(state, thread)->stretch.start_ns = thread->start_ns;
	graph_begin_thread(&state->graph, thread);
	if (!thread_origin(thread))
		link_to_open_call(state, thread);
}

static void on_thread_end(void *context, struct thread *thread)
{
	struct path_state *state = context;
	settle(state, thread, thread->end_ns);
	graph_end_thread(&state->graph, thread);
	if (!state->last_process || thread->end_ns >= state->last_process->end_ns)
		state->last_process = thread->process;
}

static void begin(struct analysis *analysis, void *context)
{
	struct path_state *state = context;
	state->analysis = analysis;
	state->graph.whole = trail_new(&state->graph.trails);
}

static void finish(struct analysis *analysis, void *context)
{
	struct path_state *state = context;
	end_run(state);
	steps_make(state);
	costs_prepare(state);
	analysis->path = &state->path;
}

static void release(struct analysis *analysis, void *context)
{
	(void)analysis;
	struct path_state *state = context;
	graph_free(&state->graph);
	table_clear(&state->listeners, NULL);
	table_clear(&state->paused, NULL);
	table_clear(&state->stopped_pids, NULL);
	table_clear(&state->steps, free);
	free(state->path.steps);
	free(state->path.segments);
}

const struct section path_section = {
	.state_size = sizeof(struct path_state),
	.begin = begin,
	.topics = ANY_CALL,
	.add_call = add_call,
	.needs_whole_processes = true,
	.hooks = {.record = on_record,
		  .sample = on_sample,
		  .thread_begin = on_thread_begin,
		  .thread_end = on_thread_end,
		  .flush = on_flush,
		  .phase_begin = on_phase_begin,
		  .phase_end = on_phase_end,
		  .stay_begin = on_stay_begin,
		  .stay_end = on_stay_end,
		  .link = on_link},
	.finish = finish,
	.print = path_print,
	.print_json = path_print_json,
	.release = release,
};
