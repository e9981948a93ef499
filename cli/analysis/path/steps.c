/* Names the shares of the finished path, and adds them up by program, function and kind. */
#include "cli/analysis/path/cost.h"
#include "cli/analysis/path/state.h"
#include "cli/base/memory.h"
#include "cli/replay/functions.h"

const char *const step_kind_names[STEP_KIND_COUNT] = {
	[STEP_COMPUTING] = "computing", [STEP_IO] = "io",
	[STEP_SLEEP] = "sleep",		[STEP_CALL] = "call",
	[STEP_STARTUP] = "startup",	[STEP_HANDOVER] = "handover",
	[STEP_TRACING] = "tracing",	[STEP_UNEXPLAINED] = "unexplained",
};

/* With less CPU time in samples, a thread is pooled with the rest of its program. */
#define OWN_SAMPLES_NS MILLISECONDS(50)
/* Samples speak for at most this many times their own time on a CPU, some of which may be the
 * kernel's. */
#define SAMPLES_REACH 20
/* Of a thread's time between calls: if it wanted no CPU for this much, it waited unseen. */
#define UNSEEN_SHARE 0.5

struct draft {
	struct path_step step;
	/* Of its largest part. */
	int64_t lead_ns;
	/* A majority vote on its file, weighted by time. */
	const struct file *file;
	int64_t file_ns;
};

/* Computing that the same samples stand for. */
struct pool {
	int64_t ns, cpu_ns, sampled_ns, given_ns;
	struct share *most_sampled;
};

static bool is_computing(const struct share *share)
{
	return share->doing.kind == STEP_COMPUTING;
}

/* The innermost function of the user's that was compiled as one; else the innermost of all. */
static void name_sample(struct path_step *step, const struct site *site)
{
	const struct place *places[STACK_PLACE_LIMIT];
	size_t count = sample_stack(site, places), own = 0;
	while (own < count && places[own]->is_system)
		own++;
	if (own == count || site->call)
		own = sample_frame(places, count);
	step->place = places[own];
	while (own + 1 < count && places[own]->inlined_into && !places[own + 1]->is_system)
		own++;
	step->function = function_of(places[own])->name;
	if (site->call)
		step->kind = STEP_TRACING;
}

static struct path_step name_share(const struct share *share)
{
	const struct doing *doing = &share->doing;
	struct path_step step = {.program = doing->site.image->program,
				 .kind = doing->kind,
				 .file = is_computing(share) ? NULL : doing->file,
				 .thread = doing->thread};
	if (share->sampled_ns) {
		name_sample(&step, &doing->site);
		return step;
	}
	step.place = site_place(&doing->site);
	step.call = doing->site.call;
	const struct place *routine = doing->thread ? thread_routine_place(doing->thread) : NULL;
	if (!is_computing(share))
		step.function = step.place && step.place->symbol && !step.place->is_system
					? step.place->symbol
					: step.call;
	else if (routine && !routine->is_system)
		step.function = routine->symbol;
	if (!step.place && step.function && is_computing(share))
		step.place = routine;
	return step;
}

static struct path_step *add_to_step(struct path_state *state, struct path_step part, int64_t ns)
{
	char *key = format_string("%d/%s/%s", part.kind, part.program, part.function ?: "");
	struct draft *draft = table_object_bytes(&state->steps, key, strlen(key), sizeof *draft);
	free(key);
	part.time_ns = draft->step.time_ns + ns;
	if (!draft->step.program || ns > draft->lead_ns) {
		draft->step = part;
		draft->lead_ns = ns;
	}
	draft->step.time_ns = part.time_ns;
	draft->file_ns += part.file == draft->file ? ns : -ns;
	if (draft->file_ns < 0) {
		draft->file = part.file;
		draft->file_ns = -draft->file_ns;
	}
	draft->step.file = draft->file_ns > part.time_ns / 2 ? draft->file : NULL;
	return &draft->step;
}

static double unseen_share(const struct analysis *analysis, const struct thread *thread)
{
	if (!thread)
		return 0;
	int64_t unseen_ns = thread_unseen_ns(analysis, thread);
	double share = share_of(unseen_ns, thread_between_calls_ns(analysis, thread));
	return unseen_ns >= NOTICEABLE_NS && share >= UNSEEN_SHARE ? MIN(share, 1) : 0;
}

static void take_unseen(struct path_state *state, struct share *share)
{
	const struct doing *doing = &share->doing;
	int64_t ns = (int64_t)((double)share->ns * unseen_share(state->analysis, doing->thread));
	share->ns -= ns;
	if (ns)
		add_to_step(state,
			    (struct path_step){.program = doing->site.image->program,
					       .kind = STEP_UNEXPLAINED,
					       .thread = doing->thread},
			    ns);
}

static struct pool *pool_of(struct table *pools, const struct share *share, bool of_thread)
{
	const void *key[] = {share->doing.site.image->path, of_thread ? share->doing.thread : NULL};
	return table_object_bytes(pools, key, sizeof key, sizeof(struct pool));
}

static struct pool *choose_pool(struct table pools[2], const struct share *share)
{
	struct pool *own = pool_of(&pools[0], share, true);
	if (own->sampled_ns >= OWN_SAMPLES_NS)
		return own;
	/* A thread that is long on the path with no sample shares nothing with the others. */
	return own->cpu_ns > SAMPLES_REACH * MAX(own->sampled_ns, NOTICEABLE_NS)
		       ? own
		       : pool_of(&pools[1], share, false);
}

static void add_to_pool(struct pool *pool, struct share *share)
{
	const struct thread *thread = share->doing.thread;
	double starved =
		thread ? starved_share(MAX(thread->cpu_ns, 0), MAX(thread->ready_ns, 0)) : 0;
	pool->ns += share->ns;
	pool->cpu_ns += (int64_t)((double)share->ns * (1 - starved));
	pool->sampled_ns += share->sampled_ns;
	if (share->sampled_ns > (pool->most_sampled ? pool->most_sampled->sampled_ns : 0))
		pool->most_sampled = share;
}

static bool is_sampled(const struct pool *pool)
{
	return pool->sampled_ns > 0 && pool->cpu_ns / SAMPLES_REACH <= pool->sampled_ns;
}

/* Most slices are shorter than the time between samples. So the computing on the path is
 * divided as the samples that fell on the path are. */
static void add_computing(struct path_state *state)
{
	struct table pools[2] = {0};
	FOR_EACH_SHARE (share, state->analysis) {
		if (!is_computing(share))
			continue;
		take_unseen(state, share);
		add_to_pool(pool_of(&pools[0], share, true), share);
	}
	FOR_EACH_SHARE (share, state->analysis)
		if (is_computing(share) &&
		    choose_pool(pools, share) != pool_of(&pools[0], share, true))
			add_to_pool(choose_pool(pools, share), share);
	FOR_EACH_SHARE (share, state->analysis) {
		struct pool *pool = is_computing(share) ? choose_pool(pools, share) : NULL;
		if (!pool || (is_sampled(pool) && !share->sampled_ns))
			continue;
		int64_t ns = share->ns;
		if (is_sampled(pool))
			ns = (int64_t)((double)pool->ns *
				       share_of(share->sampled_ns, pool->sampled_ns));
		pool->given_ns += ns;
		share->step = add_to_step(state, name_share(share), ns);
	}
	FOR_EACH_SHARE (share, state->analysis) {
		struct pool *pool = is_computing(share) ? choose_pool(pools, share) : NULL;
		if (!pool || !is_sampled(pool))
			continue;
		share->step = share->step ?: pool->most_sampled->step;
		/* What rounding left. */
		share->step->time_ns += pool->ns - pool->given_ns;
		pool->given_ns = pool->ns;
	}
	table_clear(&pools[0], free);
	table_clear(&pools[1], free);
}

static int longest_first(const void *left, const void *right)
{
	const struct path_step *a = *(struct path_step *const *)left;
	const struct path_step *b = *(struct path_step *const *)right;
	return COMPARE(b->time_ns, a->time_ns)
		       ?: strcmp(a->program, b->program)
		       ?: COMPARE(a->kind, b->kind) ?: strcmp(a->function ?: "", b->function ?: "");
}

static void list_steps(struct path_state *state)
{
	struct critical_path *path = &state->path;
	struct path_step **sorted = table_sorted_values(&state->steps, longest_first);
	for (size_t i = 0; i < state->steps.count; i++) {
		struct path_step *step = sorted[i];
		step->index = i;
		if (step->time_ns <= 0)
			continue;
		ARRAY_APPEND(path->steps, path->step_count, *step);
		path->length_ns += step->time_ns;
		path->unexplained_ns += step->kind == STEP_UNEXPLAINED ? step->time_ns : 0;
	}
	free(sorted);
}

static void list_segments(struct path_state *state)
{
	struct critical_path *path = &state->path;
	for (size_t i = 0; i < state->graph.whole->segment_count; i++) {
		const struct trail_segment *segment = &state->graph.whole->segments[i];
		const struct share *share =
			trail_find(&state->graph.trails, state->graph.whole, segment->doing);
		if (!share || !share->step || share->step->index >= path->step_count)
			continue;
		struct path_segment next = {segment->doing.thread, segment->span.start_ns,
					    segment->span.end_ns, &path->steps[share->step->index]};
		struct path_segment *last =
			path->segment_count ? &path->segments[path->segment_count - 1] : NULL;
		bool goes_on = last && last->thread == next.thread && last->end_ns == next.start_ns;
		/* What follows a sample is likeliest to be the same function. */
		bool is_rest = goes_on && is_computing(share) && !share->sampled_ns &&
			       last->step->kind == STEP_COMPUTING;
		if (goes_on && (is_rest || last->step == next.step))
			last->end_ns = next.end_ns;
		else
			ARRAY_APPEND(path->segments, path->segment_count, next);
	}
}

static void drop_unselected(struct path_state *state)
{
	struct table *shares = &state->graph.whole->shares;
	for (size_t i = shares->count; i-- > 0;) {
		struct doing doing = ((struct share *)shares->entries[i].value)->doing;
		if (!analysis_shows_process(state->analysis, doing.site.image->process))
			free(table_remove_bytes(shares, &doing, sizeof doing));
	}
}

/* A path that leads to a process with no traced parent stops there. */
static void add_missing_start(struct path_state *state)
{
	const struct analysis *analysis = state->analysis;
	int64_t ns = analysis->pass->runs_ns;
	FOR_EACH_SHARE (share, state->analysis)
		ns -= share->doing.kind == SHARE_HELD_UP ? 0 : share->ns;
	if (ns > 0 && analysis->run_count)
		add_to_step(state,
			    (struct path_step){.program = analysis->runs->first->image->program,
					       .kind = STEP_UNEXPLAINED},
			    ns);
}

void steps_make(struct path_state *state)
{
	if (state->analysis->pass->selection)
		drop_unselected(state);
	else
		add_missing_start(state);
	FOR_EACH_SHARE (share, state->analysis)
		if (!is_computing(share) && share->doing.kind != SHARE_HELD_UP)
			share->step = add_to_step(state, name_share(share), share->ns);
	add_computing(state);
	list_steps(state);
	list_segments(state);
}
