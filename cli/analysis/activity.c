/* Follows what each thread does, and when it is the only one of its process that works. */
#include "cli/analysis/classify.h"
#include "cli/analysis/counting.h"
#include "cli/base/memory.h"

enum { HISTORY_LIMIT = 16384 };

#define SHORT_LIFE_NS MILLISECONDS(5)

void activity_begin(struct analysis *analysis)
{
	for (int id = 0; id < CALL_ID_LIMIT; id++)
		analysis->pass->expected[id] = expected_activity(id);
}

static bool is_blocking(enum activity activity)
{
	return activity != ACTIVITY_OTHER && activity != ACTIVITY_IO;
}

static void change_active(struct analysis *analysis, const struct thread *thread, int change,
			  int64_t clock_ns)
{
	struct process_totals *process = totals_of_process(analysis, thread->process);
	if (process->active_count == 1)
		analysis->pass->threads[process->active_xor].alone_ns +=
			clock_ns - process->changed_ns;
	else if (!process->active_count)
		process->rest_ns = clock_ns - process->changed_ns;
	process->changed_ns = clock_ns;
	process->active_count += change;
}

static void set_active(struct analysis *analysis, const struct thread *thread, bool is_active,
		       int64_t clock_ns)
{
	change_active(analysis, thread, is_active ? 1 : -1, clock_ns);
	totals_of_process(analysis, thread->process)->active_xor ^= thread->index;
}

/* In an OpenMP region nobody counts as alone: openmp.c judges those. */
static void change_region(struct analysis *analysis, const struct call *call, bool begins)
{
	if (call->id == CALL_omp_parallel)
		change_active(analysis, call->thread, begins ? 2 : -2,
			      begins ? call->start_ns : call->end_ns);
}

ALWAYS_INLINE int64_t alone_until(const struct analysis *analysis, const struct thread *thread,
				  int64_t clock_ns)
{
	const struct process_totals *process = totals_of_process(analysis, thread->process);
	bool is_alone = process->active_count == 1 && process->active_xor == thread->index &&
			clock_ns > process->changed_ns;
	return totals_of_thread(analysis, thread)->alone_ns +
	       (is_alone ? clock_ns - process->changed_ns : 0);
}

/* The stretch from the thread's last call to `end_ns`, where `next` began. */
static void end_stretch(const struct analysis *analysis, const struct thread *thread,
			int64_t end_ns, const struct site *next)
{
	struct live_thread *live = totals_of_thread(analysis, thread)->live;
	int64_t alone_ns =
		next->call ? live->alone_at_open_ns : alone_until(analysis, thread, end_ns);
	int64_t ns = end_ns - live->last->end_ns;
	if (ns > alone_ns - live->alone_mark_ns)
		ns = alone_ns - live->alone_mark_ns;
	live->alone_mark_ns = alone_ns;
	if (ns <= live->lines.stretch_ns)
		return;
	live->lines.stretch_ns = ns;
	live->lines.stretch_from = live->last->site;
	live->lines.stretch_to = *next;
}

void activity_thread_begin(struct analysis *analysis, const struct thread *thread)
{
	struct pass *pass = analysis->pass;
	struct live_thread *live = allocate(sizeof *live);
	live->history = live->last = &live->first_slot;
	live->last->end_ns = thread->start_ns;
	ARRAY_AT(pass->threads, pass->thread_count, thread->index)->live = live;
	totals_of_process(analysis, thread->process)->thread_count++;
	pass->live_count++;
	set_active(analysis, thread, true, thread->start_ns);
	pass_change_working(analysis, thread, thread->start_ns, 1);
}

static void forget(struct pass *pass, struct thread_totals *totals)
{
	if (totals->live && totals->live->history_mask) {
		free(totals->live->history);
		pass->history_count--;
	}
	if (totals->live)
		free(totals->live->samples);
	free(totals->live);
	totals->live = NULL;
}

static void add_cpu_time(struct analysis *analysis, const struct thread *thread)
{
	struct process_totals *process = totals_of_process(analysis, thread->process);
	int64_t cpu_ns = MAX(thread->cpu_ns, 0);
	int64_t ready_ns = MAX(thread->ready_ns, 0);
	process->has_cpu_time |= thread->cpu_ns >= 0;
	process->cpu_ns += cpu_ns;
	process->ready_ns += ready_ns;
	const struct thread_totals *own = totals_of_thread(analysis, thread);
	int64_t doubtful_ns = own->lost_ns + own->spinning_ns,
		busy_ns = thread_busy_ns(analysis, thread);
	if (analysis->pass->selection) {
		const struct selected_thread *part =
			&analysis->pass->selection->threads[thread->index];
		if (!part->is_shown)
			return;
		doubtful_ns += thread->end_ns - thread->start_ns - part->total_ns;
		busy_ns = MIN(busy_ns, part->total_ns - part->idle_ns);
	}
	analysis->cpu_ns += cpu_ns;
	analysis->ready_ns += ready_ns;
	analysis->pass->doubtful_cpu_ns += MIN(doubtful_ns, cpu_ns);
	process->busy_ns += busy_ns;
	if (busy_ns >= (thread->end_ns - thread->start_ns) / 2)
		process->busy_until_ns = MAX(process->busy_until_ns, thread->end_ns);
	analysis->pass->busy_ns += busy_ns;
}

static void add_usage(struct analysis *analysis, const struct thread *thread)
{
	const struct totals *totals = &totals_of_thread(analysis, thread)->totals;
	struct process_totals *process = totals_of_process(analysis, thread->process);
	add_cpu_time(analysis, thread);
	if (thread->read_bytes > (int64_t)totals->read_bytes)
		process->unexplained_read += thread->read_bytes - (int64_t)totals->read_bytes;
	if (thread->written_bytes > (int64_t)totals->written_bytes)
		process->unexplained_written +=
			thread->written_bytes - (int64_t)totals->written_bytes;

	struct run *run = &analysis->runs[process->run];
	run->end_ns = MAX(run->end_ns, thread->end_ns);
}

void activity_thread_end(struct analysis *analysis, const struct thread *thread)
{
	struct pass *pass = analysis->pass;
	struct thread_totals *totals = totals_of_thread(analysis, thread);
	struct live_thread *live = totals->live;
	set_active(analysis, thread, false, thread->end_ns);
	pass_change_working(analysis, thread, thread->end_ns, -1);
	end_stretch(analysis, thread, thread->end_ns, &(struct site){0});
	if (thread->end_ns - thread->start_ns >= SHORT_LIFE_NS &&
	    totals_of_process(analysis, thread->process)->thread_count > 1)
		totals->lines = copy_bytes(&live->lines, sizeof live->lines);
	add_usage(analysis, thread);

	size_t *oldest = &pass->retired[pass->retired_count++ % RETIRED_LIMIT];
	if (*oldest)
		forget(pass, &pass->threads[*oldest - 1]);
	*oldest = thread->index + 1;
	pass->live_count--;
}

/* What a thread did in a gap is unknown: it neither worked nor waited. */
void activity_gap(struct analysis *analysis, const struct thread *thread, int64_t end_ns)
{
	struct thread_totals *totals = totals_of_thread(analysis, thread);
	if (!totals->live || totals->live->depth || end_ns <= totals->live->last->end_ns)
		return;
	struct past_call *last = totals->live->last;
	int64_t start_ns = MAX(last->end_ns, totals->lost_until_ns);
	totals->lost_ns += end_ns - start_ns;
	totals->lost_until_ns = end_ns;
	pass_change_working(analysis, thread, start_ns, -1);
	pass_change_working(analysis, thread, end_ns, 1);
}

void activity_stop_begin(struct analysis *analysis, const struct stay *stay)
{
	struct live_thread *live = totals_of_thread(analysis, stay->thread)->live;
	live->is_stopped = true;
	live->stop_ns = stay->start_ns;
	if (live->blocking_depth++ == 0)
		set_active(analysis, stay->thread, false, stay->start_ns);
}

/* Such a thread waits, as one in a blocking call does. */
void activity_stop_end(struct analysis *analysis, const struct stay *stay)
{
	struct thread_totals *totals = totals_of_thread(analysis, stay->thread);
	struct live_thread *live = totals->live;
	live->is_stopped = false;
	live->stopped_ns += stay->end_ns - live->stop_ns;
	if (--live->blocking_depth == 0)
		set_active(analysis, stay->thread, true, stay->end_ns);
	totals->totals.ns[ACTIVITY_WAIT] += stay->end_ns - stay->start_ns;
	pass_change_working(analysis, stay->thread, stay->start_ns, -1);
	pass_change_working(analysis, stay->thread, stay->end_ns, 1);
}

static int64_t take_stopped_ns(struct live_thread *live, int64_t clock_ns)
{
	int64_t stopped_ns = live->stopped_ns + (live->is_stopped ? clock_ns - live->stop_ns : 0);
	live->stopped_ns = 0;
	live->stop_ns = clock_ns;
	return stopped_ns;
}

void activity_call_begin(void *context, const struct call *call)
{
	struct analysis *analysis = context;
	if (call->effect == EFFECT_ENCLOSE) {
		change_region(analysis, call, true);
		pass_begin_enclosing(analysis->pass, call);
		return;
	}
	/* The program's own marks may enclose everything, so they are passed over. */
	if (!call->id && call->mark_type >= 0)
		return;
	struct live_thread *live = totals_of_thread(analysis, call->thread)->live;
	if (RARELY(live->stop_ns))
		take_stopped_ns(live, call->start_ns);
	live->alone_at_call_ns = alone_until(analysis, call->thread, call->start_ns);
	if (live->depth++ == 0) {
		live->alone_at_open_ns = live->alone_at_call_ns;
		live->open_name = call->name;
		live->open_ns = call->start_ns;
		live->open_effect = call->effect;
	}
	if (is_blocking(analysis->pass->expected[call->id]) && live->blocking_depth++ == 0)
		set_active(analysis, call->thread, false, call->start_ns);
}

static void remember(struct analysis *analysis, struct live_thread *live, const struct call *call)
{
	struct site site = site_of(call);
	end_stretch(analysis, call->thread, call->start_ns, &site);
	if (call->start_ns - live->last->end_ns >= LONG_STRETCH_NS) {
		live->before_stretch = *live->last;
		live->stretch_end_ns = call->start_ns;
	}
	struct pass *pass = analysis->pass;
	if (!live->history_mask && live->history_count && pass->history_count < HISTORY_LIMIT &&
	    (live->is_holder ||
	     totals_of_process(analysis, call->thread->process)->thread_count > 1)) {
		live->history = reallocate_array(NULL, HISTORY_SIZE, sizeof *live->history);
		live->history[0] = live->first_slot;
		live->history_count = 1;
		live->history_mask = HISTORY_SIZE - 1;
		pass->history_count++;
	}
	if (call->lock && call->lock->kind->identity >= LOCK_IS_SITE)
		remember_call(live, call, LOCK_WITHOUT_ADDRESS);
	else
		remember_call(live, call,
			      call->lock || takes_or_releases_lock(call->effect)
				      ? lock_address(call)
				      : 0);
}

static void add_wait(struct thread_totals *totals, const struct call *call)
{
	if (call->effect == EFFECT_POLL && totals->polls < UINT16_MAX)
		totals->polls++;
	if (call_table[call->id].group == GROUP_OMP) {
		totals->spinning_ns += call->self_ns;
		return;
	}
	if (call->effect != EFFECT_WAIT && call->effect != EFFECT_JOIN)
		return;
	if (call->effect == EFFECT_WAIT && totals->handoffs < UINT16_MAX)
		totals->handoffs++;
	/* A majority vote, weighted by time. */
	struct thread_lines *lines = &totals->live->lines;
	bool is_same = lines->wait.address == call->site;
	lines->wait_lead_ns += is_same ? call->self_ns : -call->self_ns;
	if (lines->wait_lead_ns < 0 || (is_same && call->stack))
		lines->wait = site_of(call);
	lines->wait_lead_ns = llabs(lines->wait_lead_ns);
}

enum activity activity_call_end(struct analysis *analysis, const struct call *call)
{
	struct thread_totals *totals = totals_of_thread(analysis, call->thread);
	struct live_thread *live = totals->live;
	enum activity expected = analysis->pass->expected[call->id];
	if (call->effect == EFFECT_ENCLOSE) {
		count_activity(&totals->totals, call, EFFECT_ENCLOSE, ACTIVITY_OTHER);
		change_region(analysis, call, false);
		return ACTIVITY_OTHER;
	}
	enum activity activity = actual_activity(call, expected);
	count_activity(&totals->totals, call, call->effect, activity);
	if (is_blocking(expected)) {
		live->channel = 0;
		if (--live->blocking_depth == 0)
			set_active(analysis, call->thread, true, call->end_ns);
		add_wait(totals, call);
	} else if (is_blocking(activity)) {
		/* That it waited is known only now, and it was not at work alone. */
		totals->alone_ns -=
			alone_until(analysis, call->thread, call->end_ns) - live->alone_at_call_ns;
	}
	if (is_blocking(activity)) {
		/* Time in both a pause and a blocking call counts once. */
		int64_t twice_ns = live->stop_ns ? take_stopped_ns(live, call->end_ns) : 0;
		twice_ns = MIN(twice_ns, call->self_ns);
		totals->totals.ns[ACTIVITY_WAIT] -= twice_ns;
		pass_change_working(analysis, call->thread, call->end_ns - call->self_ns + twice_ns,
				    -1);
		pass_change_working(analysis, call->thread, call->end_ns, 1);
	}
	if ((call->id || call->mark_type < 0) && --live->depth == 0)
		remember(analysis, live, call);
	return activity;
}

void activity_release(struct analysis *analysis)
{
	struct pass *pass = analysis->pass;
	for (size_t i = 0; i < pass->thread_count; i++) {
		forget(pass, &pass->threads[i]);
		free(pass->threads[i].lines);
	}
	free(pass->threads);
	free(pass->processes);
}
