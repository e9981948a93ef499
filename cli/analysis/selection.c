#include "cli/analysis/selection.h"

#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

static const struct time_span never = {INT64_MIN, INT64_MIN};

struct selection *selection_open(struct filter *filter)
{
	struct selection selection = {filter, filter_window(filter), .span = never};
	return copy_bytes(&selection, sizeof selection);
}

void selection_close(struct selection *selection)
{
	if (!selection)
		return;
	table_clear(&selection->live_threads, NULL);
	free(selection->threads);
	free(selection);
}

static int64_t ns_until(struct time_span span, int64_t clock_ns)
{
	return span_ns(span_common(span, (struct time_span){INT64_MIN, clock_ns}));
}

static void begin_stretch(struct selection *selection, struct selected_thread *own,
			  int64_t clock_ns)
{
	own->span = span_common(selection->window, (struct time_span){clock_ns, INT64_MAX});
	if (selection->selected_count++ || own->span.start_ns < selection->span.end_ns)
		return;
	selection->earlier_ns += span_ns(selection->span);
	selection->span = (struct time_span){own->span.start_ns, own->span.start_ns};
}

static void end_stretch(struct selection *selection, struct selected_thread *own, int64_t clock_ns)
{
	own->span = span_common(own->span, (struct time_span){INT64_MIN, clock_ns});
	own->total_ns += span_ns(own->span);
	own->is_shown |= own->span.start_ns <= own->span.end_ns;
	selection->selected_count--;
	selection->span.end_ns = MAX(selection->span.end_ns, own->span.end_ns);
}

static void set_selected(struct analysis *analysis, const struct thread *thread, bool is_selected,
			 int64_t clock_ns)
{
	struct selection *selection = analysis->pass->selection;
	struct selected_thread *own = &selection->threads[thread->index];
	if (own->is_selected == is_selected)
		return;
	if (is_selected) {
		own->is_selected = true;
		begin_stretch(selection, own, clock_ns);
		pass_change_working(analysis, thread, clock_ns, 1);
	} else {
		pass_change_working(analysis, thread, clock_ns, -1);
		end_stretch(selection, own, clock_ns);
		own->is_selected = false;
	}
}

static void update(struct analysis *analysis, const struct thread *thread, int64_t clock_ns)
{
	struct selection *selection = analysis->pass->selection;
	if (!thread || !table_get(&selection->live_threads, thread->index))
		return;
	bool is_in_phase = !(selection->filter->kinds & BY(PHASE)) || selection->is_in_mark ||
			   selection->threads[thread->index].region_count;
	set_selected(analysis, thread, is_in_phase && filter_thread(selection->filter, thread),
		     clock_ns);
}

void selection_thread_begin(struct analysis *analysis, const struct thread *thread)
{
	struct selection *selection = analysis->pass->selection;
	ARRAY_AT(selection->threads, selection->thread_count, thread->index)->span = never;
	*table_slot(&selection->live_threads, thread->index) = (void *)thread;
	update(analysis, thread, thread->start_ns);
}

void selection_thread_end(struct analysis *analysis, const struct thread *thread)
{
	struct selection *selection = analysis->pass->selection;
	table_remove(&selection->live_threads, thread->index);
	set_selected(analysis, thread, false, thread->end_ns);
	const struct selected_thread *own = &selection->threads[thread->index];
	struct process_totals *process = totals_of_process(analysis, thread->process);
	process->is_shown |= own->is_shown;
	process->shows_end |= own->is_shown && thread->ending != ENDING_EXEC &&
			      own->span.end_ns == thread->end_ns;
	selection->filter->has_selected |= own->is_shown && !(selection->filter->kinds & BY_CALL);
}

void selection_new_image(struct analysis *analysis, const struct thread *thread, int64_t clock_ns)
{
	struct selection *selection = analysis->pass->selection;
	update(analysis, thread, clock_ns);
	/* A fork that only leads to an exec is not the program that forked. */
	const struct image *previous = thread->process->image->previous;
	if (previous && previous->birth == BIRTH_FORK && thread->index < selection->thread_count)
		selection->threads[thread->index].is_shown &=
			filter_image(selection->filter, thread->process->image);
}

void selection_phase_edge(struct analysis *analysis, const struct phase *phase, bool is_end)
{
	struct selection *selection = analysis->pass->selection;
	if (!(selection->filter->kinds & BY(PHASE)) || phase->kind == PHASE_IS_PAUSE ||
	    !filter_name(selection->filter, FILTER_PHASE, 0, phase->name))
		return;
	int64_t clock_ns = is_end ? phase->end_ns : phase->start_ns;
	if (phase->kind == PHASE_IS_REGION) {
		selection->threads[phase->thread->index].region_count += is_end ? -1 : 1;
		update(analysis, phase->thread, clock_ns);
		return;
	}
	selection->is_in_mark = !is_end;
	TABLE_FOR_EACH (entry, &selection->live_threads)
		update(analysis, entry->value, clock_ns);
}

void selection_take_stop(struct analysis *analysis, const struct stay *stay)
{
	struct selection *selection = analysis->pass->selection;
	struct selected_thread *own = &selection->threads[stay->thread->index];
	int64_t ns =
		span_ns(span_common(own->span, (struct time_span){stay->start_ns, stay->end_ns}));
	own->idle_ns += ns;
	if (!(selection->filter->kinds & BY_CALL))
		own->totals.ns[ACTIVITY_WAIT] += ns;
}

bool selection_take_call(struct analysis *analysis, const struct call *call, enum activity activity,
			 struct call *part)
{
	struct selection *selection = analysis->pass->selection;
	struct selected_thread *own = &selection->threads[call->thread->index];
	struct time_span inside =
		span_common(own->span, (struct time_span){call->start_ns, call->end_ns});
	int64_t self_ns = span_ns(inside) < call->self_ns ? span_ns(inside) : call->self_ns;
	if (activity == ACTIVITY_WAIT || activity == ACTIVITY_SLEEP)
		own->idle_ns += self_ns;
	if (call->outcome == OUTCOME_UNFINISHED && call->effect != EFFECT_EXEC && span_ns(inside))
		totals_of_process(analysis, call->thread->process)->shows_end = true;
	if (call->effect == EFFECT_NAME_THREAD) {
		update(analysis, call->thread, call->end_ns);
		update(analysis, call->partner, call->end_ns);
	}
	if (!filter_call(selection->filter, call))
		return false;
	*part = *call;
	part->start_ns = inside.start_ns;
	part->end_ns = inside.start_ns + span_ns(inside);
	part->self_ns = self_ns;
	return true;
}

/* Its latest stretch, which while it lasts ends with the window. */
static struct time_span span_of(const struct selection *selection, const struct thread *thread)
{
	if (thread)
		return selection->threads[thread->index].span;
	return (struct time_span){selection->span.start_ns, selection->selected_count
								    ? selection->window.end_ns
								    : selection->span.end_ns};
}

int64_t selection_time_ns(const struct selection *selection, const struct thread *thread,
			  int64_t clock_ns)
{
	int64_t latest_ns = ns_until(span_of(selection, thread), clock_ns);
	if (!thread)
		return selection->earlier_ns + latest_ns;
	const struct selected_thread *own = &selection->threads[thread->index];
	return own->total_ns + (own->is_selected ? latest_ns : 0);
}

bool selection_overlaps(const struct selection *selection, const struct thread *thread,
			struct time_span span)
{
	return span_ns(span_common(span, span_of(selection, thread))) > 0;
}

bool analysis_shows_thread(const struct analysis *analysis, const struct thread *thread)
{
	const struct selection *selection = analysis->pass->selection;
	return !selection || (thread->index < selection->thread_count &&
			      selection->threads[thread->index].is_shown);
}

bool analysis_shows_process(const struct analysis *analysis, const struct process *process)
{
	return !analysis->pass->selection || totals_of_process(analysis, process)->is_shown;
}

bool analysis_shows_end(const struct analysis *analysis, const struct process *process)
{
	return !analysis->pass->selection || totals_of_process(analysis, process)->shows_end;
}

size_t count_shown_threads(const struct analysis *analysis)
{
	size_t count = 0;
	for (size_t i = 0; i < analysis->replay->thread_count; i++)
		count += analysis_shows_thread(analysis, analysis->replay->threads[i]);
	return count;
}

size_t count_shown_processes(const struct analysis *analysis)
{
	size_t count = 0;
	for (size_t i = 0; i < analysis->replay->process_count; i++)
		count += analysis_shows_process(analysis, analysis->replay->processes[i]);
	return count;
}
