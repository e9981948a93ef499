/* Makes the teams, and finds a thread that works alone; pools.c has the other findings. */
#include "cli/analysis/computing.h"
#include "cli/analysis/path/cost.h"
#include "cli/analysis/pipes.h"
#include "cli/analysis/runtimes.h"
#include "cli/analysis/team.h"
#include "cli/base/memory.h"

#include <fnmatch.h>

/* Shares of a process's life: the cost of a finding; a gap that hides who was alone; the
 * busy time of a bottleneck. */
#define COST_LIFE_SHARE 0.2
#define GAP_LIFE_SHARE 0.1
#define BOTTLENECK_LIFE_SHARE 0.5

/* Shares of a process's work: that of helpers who count, and of a bottleneck. */
#define HELPERS_WORK_SHARE 0.04
#define BOTTLENECK_WORK_SHARE 0.5
/* Done alone, of the longest path through the work. */
static const struct load_threshold serial_share = {0.25, 0.2};

/* Of the run: a child whose threads are worth judging, unlike a compiler's linker. */
#define MAJOR_CHILD_SHARE 0.25

/* Of a bottleneck's time alone: a stretch worth naming. */
#define STRETCH_SHARE 0.2

enum {
	FOLLOWER_HANDOFFS = 20,
	/* One part in so many of a finding's cost: a wait worth naming. */
	NAMED_WAIT_PARTS = 4,
};

static struct member member_of(const struct analysis *analysis, const struct thread *thread)
{
	const struct thread_totals *totals = totals_of_thread(analysis, thread);
	int64_t active_ns = thread_busy_ns(analysis, thread) - totals->totals.ns[ACTIVITY_LOCK];
	int64_t work_ns = active_ns;
	if (thread->cpu_ns >= 0) {
		int64_t blocked_ns =
			totals->totals.ns[ACTIVITY_IO] - thread->cpu_ns - MAX(thread->ready_ns, 0);
		work_ns = thread->cpu_ns + MAX(blocked_ns, 0);
	}
	if (totals->spinning_ns && work_ns > active_ns)
		work_ns = active_ns;
	double alone = share_of(totals->alone_ns, active_ns);
	return (struct member){thread,
			       totals,
			       work_ns,
			       (int64_t)((double)work_ns * MIN(alone, 1)),
			       .routine = thread->routine,
			       .origin = ""};
}

bool team_cost_matters(const struct team *team, int64_t cost_ns)
{
	return cost_ns >= NOTICEABLE_NS && share_of(cost_ns, team->life_ns) >= COST_LIFE_SHARE &&
	       share_of(cost_ns, team->run_ns) >= FINDING_SHARE &&
	       !hot_lock_explains(totals_of_process(team->analysis, team->process), cost_ns) &&
	       team->analysis->pass->shared_hot_lock_ns < cost_ns / 2;
}

enum urgency team_urgency(const struct team *team)
{
	return team->process->parent && share_of(team->life_ns, team->run_ns) < MAJOR_CHILD_SHARE
		       ? URGENCY_NOTE
		       : URGENCY_SLOW;
}

/* A join says least about what the others were after. */
static bool tells_more(const struct thread_lines *lines, const struct thread_lines *other)
{
	return (COMPARE(other->wait.effect == EFFECT_JOIN, lines->wait.effect == EFFECT_JOIN)
			?: COMPARE(lines->wait_lead_ns, other->wait_lead_ns)) > 0;
}

const struct place *team_add_waiter(const struct team *team, struct finding *finding,
				    const struct member *culprit)
{
	const struct member *longest = NULL;
	for (const struct member *at = team->members; at < team->members + team->count; at++) {
		const struct thread_lines *lines = at->totals->lines;
		if (at != culprit && !at->is_runtimes && lines && lines->wait.call &&
		    lines->wait_lead_ns >= finding->cost_ns / NAMED_WAIT_PARTS &&
		    (!longest || tells_more(lines, longest->totals->lines)))
			longest = at;
	}
	if (!longest)
		return NULL;
	const struct site *site = &longest->totals->lines->wait;
	finding_detail(finding, "Meanwhile %s waited in %s at %s.",
		       thread_label(longest->thread).text, site->call,
		       place_text(site_place(site)));
	return site_place(site);
}

static char *describe_bound(const struct site *site, const char *otherwise)
{
	return site->call ? format_string("%s at %s", site->call, place_text(site_place(site)))
			  : copy_string(otherwise);
}

/* Names the calls around the longest stretch, if it has that share of the time alone. */
static void add_stretch(struct finding *finding, const struct member *member, double least_share)
{
	const struct thread_lines *lines = member->totals->lines;
	if (!lines || share_of(lines->stretch_ns, member->totals->alone_ns) <= least_share)
		return;
	char *from = describe_bound(&lines->stretch_from, "the thread's start");
	char *to = describe_bound(&lines->stretch_to, "the thread's end");
	finding_detail(finding, "The longest stretch, %s, lies between %s and %s.",
		       human_duration(lines->stretch_ns).text, from, to);
	free(from);
	free(to);
	const struct place *start = site_place(&lines->stretch_from);
	const struct place *end = site_place(&lines->stretch_to);
	finding->place = start && (!start->is_system || !end) ? start : end;
}

/* Nor does a library's thread that nothing waited for make the program a parallel one. */
static bool is_background(const struct member *member)
{
	const struct place *routine = thread_routine_place(member->thread),
			   *creation = site_place(&member->thread->origin.site);
	return member->is_runtimes ||
	       (routine && routine->is_system && creation && creation->is_system &&
		!member->totals->path_ns && member->totals->handoffs < FOLLOWER_HANDOFFS);
}

/* Its stages are as they are, whereas an interpreter runs those of its user. */
static bool is_system_tool(const struct process *process)
{
	return fnmatch("?(/usr)/@(bin|sbin|lib*)/*", process->image->path, FNM_EXTMATCH) == 0 &&
	       !runtime_startup_ns(process) && process->parent;
}

static void find_lone_worker(struct team *team, const struct member *lone)
{
	int64_t rival_ns = 0, parallel_ns = 0, helpers_ns = 0;
	size_t follower_count = 0;
	for (const struct member *at = team->members; at < team->members + team->count; at++) {
		if (at != lone && is_background(at))
			continue;
		parallel_ns = MAX(parallel_ns, at->work_ns - at->alone_work_ns);
		if (at == lone)
			continue;
		helpers_ns += at->work_ns;
		rival_ns = MAX(at->work_ns, rival_ns);
		follower_count += at->totals->handoffs >= FOLLOWER_HANDOFFS &&
				  member_waiting_share(at) >= FOLLOWER_SHARE;
		/* Between equals, the scheduler decides who is left alone. */
		if (lone->thread->routine && !compare_pools(at, lone) &&
		    at->work_ns > lone->work_ns / 2)
			return;
	}
	int64_t own_alone_ns = MAX(lone->alone_work_ns - runtime_startup_ns(team->process), 0);
	/* With helpers that do next to nothing, this is a program of one thread. */
	if (member_is_event_loop(lone) || lone->work_ns < NOTICEABLE_NS ||
	    lone->work_ns < runtime_startup_ns(team->process) ||
	    share_of(helpers_ns, team->work_ns) < HELPERS_WORK_SHARE)
		return;

	int64_t busy_ns = thread_busy_ns(team->analysis, lone->thread);
	struct finding facts = {"serial_phase", team_urgency(team),
				.cost_ns =
					path_cost_ns(team->analysis, team->process,
						     lone->totals->alone_ns, lone->totals->path_ns),
				.thread = lone->thread, .exhibit.thread = lone->thread};
	struct finding *finding;
	bool does_most = rival_ns <= lone->work_ns / 2 &&
			 share_of(lone->work_ns, team->work_ns) >= BOTTLENECK_WORK_SHARE;
	bool is_often_alone = own_alone_ns >= NOTICEABLE_NS &&
			      share_of(own_alone_ns, own_alone_ns + parallel_ns) >=
				      threshold_at(serial_share, team->starved);
	/* A runtime's own threads need a few milliseconds to start, and more on a busy machine. */
	bool has_parallel_part = helpers_ns >= NOTICEABLE_NS;
	bool is_serial =
		is_often_alone && has_parallel_part && team_cost_matters(team, facts.cost_ns);
	/* A woken thread is in its wait until it gets a CPU. That may change which finding this
	 * is, but must not make one. */
	int64_t runnable_ns = lone->thread->cpu_ns + lone->thread->ready_ns;
	if (is_serial && runnable_ns > busy_ns)
		busy_ns = runnable_ns;
	bool is_mostly_busy = share_of(busy_ns, team->life_ns) >= BOTTLENECK_LIFE_SHARE;
	busy_ns = path_cost_ns(team->analysis, team->process, busy_ns, lone->totals->path_ns);
	if (does_most && is_mostly_busy && follower_count && team_cost_matters(team, busy_ns) &&
	    !pipes_hold_back(team->analysis, team->process)) {
		facts.kind = "bottleneck_thread";
		facts.cost_ns = busy_ns;
		finding = finding_add(team->analysis, facts,
				      "One thread works while the others wait for it: %s did %d%% "
				      "of the work of %s.",
				      thread_label(lone->thread).text,
				      percent_of(lone->work_ns, team->work_ns),
				      COUNTED(team->count, "thread").text);
		finding_detail(finding,
			       "It had %s of work, and the next busiest %s. More threads "
			       "will not help.",
			       human_duration(lone->work_ns).text, human_duration(rival_ns).text);
		add_stretch(finding, lone, STRETCH_SHARE);
		finding_add_computing(finding, "It",
				      computing_of_thread(team->analysis, lone->thread));
	} else if (is_serial) {
		facts.urgency = is_system_tool(team->process) ? URGENCY_NOTE : facts.urgency;
		finding = finding_add(
			team->analysis, facts,
			"Serial phase: %s worked alone for %s (%d%% of the run), in a "
			"program of %s.",
			thread_label(lone->thread).text, human_duration(facts.cost_ns).text,
			percent_of(facts.cost_ns, team->run_ns),
			COUNTED(team->count, "thread").text);
		add_stretch(finding, lone, 0);
		finding_add_computing(finding, "Alone, it",
				      computing_alone(team->analysis, lone->thread));
	} else {
		return;
	}
	const struct place *wait = team_add_waiter(team, finding, lone);
	finding->place = finding->place ? finding->place : wait;
}

static void judge_threads(struct team *team)
{
	size_t finding_count = team->analysis->finding_count;
	for (size_t i = 0; i < team->count; i++)
		team->members[i].is_runtimes = thread_is_runtimes(team->members[i].thread);
	team_judge_pools(team);
	const struct member *lone = NULL;
	for (const struct member *at = team->members; at < team->members + team->count; at++)
		if (!at->is_judged && !at->is_runtimes &&
		    (!lone || at->alone_work_ns > lone->alone_work_ns))
			lone = at;
	if (lone)
		find_lone_worker(team, lone);
	if (team->analysis->finding_count == finding_count)
		team_find_turns(team);
}

/* `members` are threads of the process, or else its children. */
static void judge(struct analysis *analysis, const struct process *process, struct member *members,
		  size_t count)
{
	struct team team = {analysis,
			    process,
			    members,
			    count,
			    .life_ns = process->end_ns - process->start_ns,
			    .run_ns = process_run_ns(analysis, process)};
	if (team.life_ns < NOTICEABLE_NS || share_of(team.life_ns, team.run_ns) < FINDING_SHARE)
		return;
	int64_t cpu_ns = 0, ready_ns = 0;
	for (size_t i = 0; i < count; i++) {
		if (share_of(members[i].totals->lost_ns, team.life_ns) >= GAP_LIFE_SHARE)
			return;
		team.work_ns += members[i].work_ns;
		cpu_ns += MAX(members[i].thread->cpu_ns, 0);
		ready_ns += MAX(members[i].thread->ready_ns, 0);
	}
	team.starved = starved_share(cpu_ns, ready_ns);
	if (members->thread->process == process)
		judge_threads(&team);
	else
		team_judge_pools(&team);
}

/* A copy of its parent. Those of a shell or a server have jobs of their own. */
static bool is_worker(const struct analysis *analysis, const struct process *process)
{
	const struct image *image = process->image;
	return process->parent && process->origin.thread && process->rank < 0 &&
	       (image->birth == BIRTH_FORK || strstr(image->command, "multiprocessing.spawn")) &&
	       fnmatch("*sh", image->program, 0) != 0 && !analysis->path->is_of_server &&
	       !totals_of_thread(analysis, process->first_thread)->polls;
}

static const struct process *leader_of(const struct member *member, bool of_processes)
{
	return of_processes ? member->thread->process->parent : member->thread->process;
}

static int by_leader(const void *left, const void *right, void *of_processes)
{
	const struct member *a = left, *b = right;
	return COMPARE(leader_of(a, of_processes)->index, leader_of(b, of_processes)->index)
		       ?: COMPARE(a->thread->index, b->thread->index);
}

static void judge_teams(struct analysis *analysis, bool of_processes)
{
	struct member *members = NULL;
	size_t count = 0;
	for (size_t i = 0; i < analysis->replay->thread_count; i++) {
		const struct thread *thread = analysis->replay->threads[i];
		const struct process *process = thread->process;
		/* Where waits were not recorded, every thread seems to work all the time. */
		if (!analysis_shows_end(analysis, process) ||
		    process->image->levels[CALL_pthread_cond_wait] == LEVEL_OFF ||
		    !(of_processes ? thread == process->first_thread && is_worker(analysis, process)
				   : totals_of_process(analysis, process)->thread_count > 1))
			continue;
		ARRAY_APPEND(members, count, member_of(analysis, thread));
		if (of_processes)
			members[count - 1].routine = process->origin.site.address;
	}
	if (count)
		qsort_r(members, count, sizeof *members, by_leader, of_processes ? analysis : NULL);
	for (size_t first = 0, end = 0; first < count; first = end) {
		const struct process *leader = leader_of(&members[first], of_processes);
		while (end < count && leader_of(&members[end], of_processes) == leader)
			end++;
		judge(analysis, leader, members + first, end - first);
	}
	free(members);
}

static void finish(struct analysis *analysis, void *state)
{
	(void)state;
	judge_teams(analysis, false);
	judge_teams(analysis, true);
}

const struct section balance_section = {
	.needs_whole_processes = true, .after = AFTER(path) | AFTER(locks), .finish = finish};
