/* Findings on workers that should share a job: one has most of it, or they never work at once.
 * The second shows on the critical path, which then holds nearly all of their work. */
#include "cli/analysis/computing.h"
#include "cli/analysis/path/cost.h"
#include "cli/analysis/team.h"
#include "cli/base/memory.h"

/* Of the workers' effort: on the path if they never overlap; that of the only one in use. */
#define SERIAL_SHARE 0.75
#define ONLY_WORKER_SHARE 0.9
/* Of a process's life, on the path in such workers. */
#define SERIAL_LIFE_SHARE 0.4
/* Of threads that are awaited one by one: how many exist on average, as one may be slow to
 * end; and their creator's wait, of their lives. */
#define MOST_LIVING 1.2
#define AWAITED_SHARE 0.6
/* Of their lives: if one has more, running them at once would save little. */
#define LONGEST_SHARE 0.75
/* The typical worker's effort, of a straggler's. */
static const struct load_threshold typical_share = {0.6, -0.2};

enum { TURNS_HANDOFFS = 5 };

/* Some members, with the greatest effort first. */
struct pool {
	struct team *team;
	struct member *members;
	size_t count;
};

#define FOR_EACH_MEMBER(at, pool) \
	for (struct member * (at) = (pool)->members; (at) < (pool)->members + (pool)->count; (at)++)

static int64_t effort_of(const struct member *member)
{
	return member->work_ns + member->totals->totals.ns[ACTIVITY_SLEEP];
}

/* The wall time of that. */
static int64_t active_ns(const struct pool *pool, const struct member *member)
{
	const struct totals *totals = &member->totals->totals;
	return thread_busy_ns(pool->team->analysis, member->thread) - totals->ns[ACTIVITY_LOCK] +
	       totals->ns[ACTIVITY_SLEEP];
}

static bool is_of_processes(const struct pool *pool)
{
	return pool->members->thread->process != pool->team->process;
}

static struct wording worker_label(const struct pool *pool)
{
	const struct thread *thread = pool->members->thread;
	struct wording label = thread_label(thread);
	if (is_of_processes(pool))
		snprintf(label.text, sizeof label.text, "process %d", thread->process->pid);
	return label;
}

static const struct place *creation_of(const struct thread *thread)
{
	return site_place(&(thread_origin(thread) ?: &thread->origin)->site);
}

/* Only a slow call has a stack, which leads from a library to the user's line. */
static const struct place *creation_of_pool(const struct pool *pool)
{
	FOR_EACH_MEMBER (at, pool)
		if (thread_origin(at->thread) && thread_origin(at->thread)->site.stack)
			return creation_of(at->thread);
	return creation_of(pool->members->thread);
}

static struct finding facts_of(const struct pool *pool, const char *kind, int64_t cost_ns)
{
	const struct thread *thread = pool->members->thread;
	const struct place *routine = thread_routine_place(thread);
	return (struct finding){kind,
				team_urgency(pool->team),
				.cost_ns = cost_ns,
				.thread = thread,
				.place = routine && !routine->is_system ? routine
									: creation_of_pool(pool),
				.exhibit.thread = thread};
}

static void add_origin(const struct pool *pool, struct finding *finding)
{
	const struct thread *thread = pool->members->thread;
	const struct place *routine = thread_routine_place(thread);
	if (routine && !routine->is_system)
		finding_detail(finding, "They run %s, and are started at %s.", routine->text,
			       place_text(creation_of_pool(pool)));
	else
		finding_detail(finding, "They are started at %s.",
			       place_text(creation_of_pool(pool)));
	finding_add_computing(finding,
			      strcmp(finding->kind, "straggler") == 0 ? "It" : "The busiest",
			      computing_of_thread(pool->team->analysis, thread));
	FOR_EACH_MEMBER (at, pool)
		at->is_judged = true;
}

/* Threads that are started one after another are separate jobs. */
static bool start_together(const struct member *first, const struct member *other)
{
	return llabs(first->thread->start_ns - other->thread->start_ns) < member_life_ns(first) / 2;
}

static void find_straggler(struct pool *pool)
{
	struct team *team = pool->team;
	const struct member *first = pool->members, *typical = &first[(pool->count + 1) / 2];
	int64_t others_ns = 0;
	FOR_EACH_MEMBER (at, pool)
		others_ns = MAX(others_ns, at == first ? 0 : active_ns(pool, at));
	int64_t delay_ns = path_cost_ns(team->analysis, first->thread->process,
					active_ns(pool, first) - others_ns, first->totals->path_ns);
	bool has_much_more = effort_of(first) - effort_of(typical) >= NOTICEABLE_NS &&
			     share_of(effort_of(typical), effort_of(first)) <=
				     threshold_at(typical_share, team->starved);
	/* A stage of a pipeline that waits for a busier thread holds nobody up. */
	if (!start_together(first, typical) || !has_much_more ||
	    !team_cost_matters(team, delay_ns) || member_waiting_share(first) > FOLLOWER_SHARE)
		return;
	struct finding *finding = finding_add(
		team->analysis, facts_of(pool, "straggler", delay_ns),
		"Straggler: %s worked alone for %s (%d%% of the run), while the other %s had "
		"nothing left to do.",
		worker_label(pool).text, human_duration(delay_ns).text,
		percent_of(delay_ns, team->run_ns),
		pool->count == 2 ? "worker" : COUNTED(pool->count - 1, "worker").text);
	finding_detail(finding, "It had %s of work; the typical worker had %s.",
		       human_duration(effort_of(first)).text,
		       human_duration(effort_of(typical)).text);
	add_origin(pool, finding);
	team_add_waiter(team, finding, first);
}

/* Their time on the path, if that is nearly all of their work, and matters; else 0. */
static int64_t serial_ns(const struct pool *pool)
{
	int64_t path_ns = 0, effort_ns = 0, serial_effort_ns = 0;
	FOR_EACH_MEMBER (at, pool) {
		/* The path leaves a thread as it wakes another, and just there it loses its CPU. */
		double on_path =
			share_of(at->totals->path_ns - at->totals->path_call_ns,
				 active_ns(pool, at) - at->totals->totals.ns[ACTIVITY_OTHER]);
		path_ns += at->totals->path_ns;
		effort_ns += effort_of(at);
		serial_effort_ns += (int64_t)((double)effort_of(at) * MIN(on_path, 1));
	}
	bool is_serial = effort_ns >= NOTICEABLE_NS &&
			 share_of(serial_effort_ns, effort_ns) >= SERIAL_SHARE &&
			 share_of(path_ns, pool->team->life_ns) >= SERIAL_LIFE_SHARE;
	return is_serial && team_cost_matters(pool->team, path_ns) ? path_ns : 0;
}

static void add_turns(const struct pool *pool, int64_t cost_ns)
{
	struct team *team = pool->team;
	struct finding facts = facts_of(pool, "taking_turns", cost_ns);
	struct finding *finding = finding_add(
		team->analysis, facts,
		"%s take turns: for %s (%d%% of the run), only one of %s worked at a time.",
		is_of_processes(pool) ? "Workers" : "Threads", human_duration(cost_ns).text,
		percent_of(cost_ns, team->run_ns),
		(is_of_processes(pool) ? count_with_noun(pool->count, "process", "processes")
				       : COUNTED(pool->count, "thread"))
			.text);
	finding->place = team_add_waiter(team, finding, NULL) ?: facts.place;
	add_origin(pool, finding);
}

static bool find_idle_pool(const struct pool *pool, int64_t cost_ns)
{
	const struct member *first = pool->members;
	int64_t effort_ns = 0;
	size_t idle_count = 0;
	FOR_EACH_MEMBER (at, pool) {
		effort_ns += effort_of(at);
		idle_count += at != first && start_together(first, at) &&
			      member_life_ns(at) >= member_life_ns(first) / 2;
	}
	if (idle_count < 2 || share_of(effort_of(first), effort_ns) < ONLY_WORKER_SHARE)
		return false;
	add_origin(pool,
		   finding_add(pool->team->analysis, facts_of(pool, "idle_pool", cost_ns),
			       "Only one worker of a pool is used: %s did %d%% of the work of "
			       "%s, for %s (%d%% of the run).",
			       worker_label(pool).text, percent_of(effort_of(first), effort_ns),
			       COUNTED(pool->count, "worker").text, human_duration(cost_ns).text,
			       percent_of(cost_ns, pool->team->run_ns)));
	return true;
}

static bool overlap_much(const struct member *a, const struct member *b)
{
	int64_t ns = MIN(a->thread->end_ns, b->thread->end_ns) -
		     MAX(a->thread->start_ns, b->thread->start_ns);
	return ns > MIN(member_life_ns(a), member_life_ns(b)) / 2;
}

/* Returns whether they lived one after another, which need be no fault. */
static bool find_no_overlap(const struct pool *pool)
{
	struct team *team = pool->team;
	struct time_span span = {INT64_MAX, INT64_MIN};
	int64_t lives_ns = 0, longest_ns = 0;
	FOR_EACH_MEMBER (at, pool) {
		span = span_around(span,
				   (struct time_span){at->thread->start_ns, at->thread->end_ns});
		lives_ns += member_life_ns(at);
		longest_ns = MAX(longest_ns, member_life_ns(at));
	}
	if (share_of(lives_ns, span_ns(span)) > MOST_LIVING ||
	    share_of(longest_ns, lives_ns) > LONGEST_SHARE ||
	    overlap_much(pool->members, &pool->members[1]))
		return false;
	/* Children that run one after another are what every script has. And one helper at a time
	 * may well work beside its creator. */
	const struct thread *creator =
		is_of_processes(pool) ? NULL : pool->members->thread->creator;
	const struct thread_lines *lines =
		creator ? totals_of_thread(team->analysis, creator)->lines : NULL;
	int64_t cost_ns = MIN(lives_ns, lines ? lines->wait_lead_ns : 0);
	if (share_of(cost_ns, lives_ns) < AWAITED_SHARE ||
	    share_of(cost_ns, team->run_ns) < SERIAL_LIFE_SHARE ||
	    !team_cost_matters(team, cost_ns) || team->analysis->path->is_of_server ||
	    !path_cost_ns(team->analysis, team->process, cost_ns,
			  totals_of_process(team->analysis, team->process)->path_ns))
		return true;
	struct finding *finding = finding_add(
		team->analysis, facts_of(pool, "no_overlap", cost_ns),
		"Threads never overlap: %s ran one after another, for %s (%d%% of the run).",
		COUNTED(pool->count, "thread").text, human_duration(cost_ns).text,
		percent_of(cost_ns, team->run_ns));
	add_origin(pool, finding);
	finding->place = team_add_waiter(team, finding, NULL) ?: finding->place;
	return true;
}

/* A producer is no peer of its consumers, though one line started them all. */
static bool first_feeds_others(const struct pool *pool)
{
	const struct thread_totals *first = pool->members->totals;
	if (is_of_processes(pool))
		return first->sibling_wakes >= TURNS_HANDOFFS;
	size_t waits = 0;
	FOR_EACH_MEMBER (at, pool)
		waits += at == pool->members ? 0 : at->totals->handoffs;
	size_t waits_each = waits / (pool->count - 1);
	return waits_each >= 2 && first->wakes >= MIN(waits / 2, UINT16_MAX) &&
	       first->handoffs <= waits_each / 2;
}

static void judge_pool(struct pool pool)
{
	if (pool.count < 2 || first_feeds_others(&pool) || find_no_overlap(&pool) ||
	    member_is_event_loop(pool.members))
		return;
	int64_t cost_ns = serial_ns(&pool);
	if (cost_ns && find_idle_pool(&pool, cost_ns))
		return;
	find_straggler(&pool);
	if (cost_ns && !pool.members->is_judged &&
	    effort_of(&pool.members[1]) >= effort_of(pool.members) / 4)
		add_turns(&pool, cost_ns);
}

static int most_effort_first(const void *left, const void *right)
{
	return COMPARE(effort_of(right), effort_of(left));
}

static int by_pool_and_effort(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	return compare_pools(a, b)
		       ?: COMPARE(a->is_runtimes, b->is_runtimes) ?: most_effort_first(a, b);
}

void team_judge_pools(struct team *team)
{
	FOR_EACH_MEMBER (at, team) {
		/* One routine of a library may run every thread of the program. */
		const struct place *routine = thread_routine_place(at->thread);
		if (routine && routine->is_system)
			at->origin = place_text(creation_of(at->thread));
	}
	ARRAY_SORT(team->members, team->count, by_pool_and_effort);
	for (size_t first = 0, end = 0; first < team->count; first = end) {
		struct member *members = &team->members[first];
		size_t count = 0;
		for (; end < team->count && !compare_pools(members, &team->members[end]); end++)
			count += !team->members[end].is_runtimes;
		/* openmp.c judges its own threads. */
		if (members->routine && !members->totals->spinning_ns)
			judge_pool((struct pool){team, members, count});
	}
}

void team_find_turns(struct team *team)
{
	struct pool pool = {team, NULL, 0};
	FOR_EACH_MEMBER (at, team)
		if (at->totals->handoffs >= TURNS_HANDOFFS && !member_is_event_loop(at) &&
		    !at->is_runtimes && at->work_ns >= team->work_ns / (int64_t)team->count / 2 &&
		    at->work_ns >= NOTICEABLE_NS)
			ARRAY_APPEND(pool.members, pool.count, *at);
	ARRAY_SORT(pool.members, pool.count, most_effort_first);
	int64_t cost_ns = pool.count > 1 ? serial_ns(&pool) : 0;
	if (cost_ns)
		add_turns(&pool, cost_ns);
	free(pool.members);
}
