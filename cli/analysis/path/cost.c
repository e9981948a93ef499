#include "cli/analysis/path/cost.h"

#include "cli/analysis/endings.h"
#include "cli/analysis/path/state.h"
#include "cli/base/memory.h"

/* Of the path: a server's waits for its clients. */
#define IDLE_SHARE 0.5

/* Of a server's busy time, and at least: the cost of a finding. */
#define SERVER_SHARE 0.25
#define SERVER_FLOOR_NS MILLISECONDS(100)
/* Of a fault's own time: with less on the path, it has to earn its place again. */
#define ON_PATH_SHARE 0.5

/* So many sleeps at one line may be a loop that polls another process. */
enum { POLLING_SLEEPS = 3 };

const struct table *path_shares(const struct analysis *analysis)
{
	return &path_state_of(analysis)->graph.whole->shares;
}

static bool listens(const struct path_state *state, const struct process *process)
{
	/* A server's workers are its children. */
	return process->rank < 0 &&
	       (table_get(&state->listeners, process->index) ||
		(process->parent && table_get(&state->listeners, process->parent->index)));
}

void costs_prepare(struct path_state *state)
{
	struct analysis *analysis = state->analysis;
	int64_t idle_ns = 0;
	state->doubt_ns = state->path.unexplained_ns;
	FOR_EACH_SHARE (share, analysis) {
		const struct doing *doing = &share->doing;
		struct process_totals *process =
			totals_of_process(analysis, doing->site.image->process);
		if (doing->kind == SHARE_HELD_UP)
			continue;
		bool is_sleep = doing->kind == STEP_SLEEP;
		if ((is_sleep && share->count >= POLLING_SLEEPS) ||
		    (doing->kind == STEP_CALL &&
		     doing->site.call == call_table[CALL_sched_yield].name))
			state->doubt_ns += share->ns;
		else if (is_sleep && process->busy_until_ns >= share->longest.end_ns)
			process->path_sleep_ns += share->ns;
		if ((doing->kind == STEP_UNEXPLAINED ||
		     (is_sleep && doing->site.effect != EFFECT_SLEEP)) &&
		    listens(state, doing->site.image->process))
			idle_ns += share->ns;
		process->path_ns += share->ns;
		if (!doing->thread || doing->kind > STEP_CALL)
			continue;
		struct thread_totals *thread = totals_of_thread(analysis, doing->thread);
		thread->path_ns += share->ns;
		if (doing->kind == STEP_CALL ||
		    (doing->traits & DOING_CANNOT_BLOCK && !doing->file))
			thread->path_call_ns += share->ns;
	}
	state->path.is_of_server = share_of(idle_ns, state->path.length_ns) >= IDLE_SHARE ||
				   state->accept_count > state->connect_count;
}

/* Its length is not set by its work. */
static bool runs_until_stopped(const struct path_state *state, const struct process *process)
{
	for (const struct process *at = process; at; at = at->parent)
		if (table_get(&state->stopped_pids, (uint64_t)at->pid) || at->timeout_ns)
			return true;
	return process_signal(process) || !process->ending;
}

/* Of two chains that end together, the path has only one. */
static bool ties_for_last(const struct analysis *analysis, const struct process *process)
{
	const struct process_totals *totals = totals_of_process(analysis, process);
	return !totals->path_ns && process->end_ns == analysis->runs[totals->run].end_ns;
}

bool path_rules(const struct analysis *analysis, const struct process *process)
{
	if (!analysis->path || analysis->path->is_of_server || analysis->pass->selection)
		return false;
	return !process || !(runs_until_stopped(path_state_of(analysis), process) ||
			     ties_for_last(analysis, process));
}

int64_t path_cost_ns(const struct analysis *analysis, const struct process *process, int64_t own_ns,
		     int64_t on_path_ns)
{
	if (!path_rules(analysis, process))
		return own_ns;
	int64_t doubt_ns = path_state_of(analysis)->doubt_ns +
			   (process ? totals_of_process(analysis, process)->path_sleep_ns : 0);
	return MIN(own_ns, on_path_ns + doubt_ns);
}

static bool is_worth(const struct analysis *analysis, int64_t ns, double fed)
{
	return share_of(ns, analysis->duration_ns) >= FINDING_SHARE * fed ||
	       (analysis->path && analysis->path->is_of_server && ns >= SERVER_FLOOR_NS &&
		share_of(ns, analysis->pass->busy_ns) >= SERVER_SHARE);
}

bool is_worth_a_finding(const struct analysis *analysis, int64_t ns)
{
	return is_worth(analysis, ns, 1);
}

bool is_work_worth_a_finding(const struct analysis *analysis, int64_t ns)
{
	return is_worth(analysis, ns, 1 - starved_share(analysis->cpu_ns, analysis->ready_ns));
}

bool finding_weigh(struct analysis *analysis, struct finding *finding,
		   const struct process *process, int64_t on_path_ns)
{
	int64_t own_ns = finding->cost_ns;
	finding->cost_ns = path_cost_ns(analysis, process, own_ns, on_path_ns);
	if (share_of(finding->cost_ns, own_ns) >= ON_PATH_SHARE ||
	    is_work_worth_a_finding(analysis, finding->cost_ns))
		return true;
	char *text = finding->text;
	finding->text =
		format_string("Off the critical path, and no cause of the run's length: %s", text);
	free(text);
	finding->kind = "off_path";
	finding->urgency = URGENCY_NOTE;
	return false;
}

static bool answers(const struct doing *doing, const struct path_question *question)
{
	const struct site *site = &doing->site;
	return (!question->call || site->call == question->call) &&
	       (!question->file || doing->file == question->file) &&
	       (!question->effect || site->effect == question->effect);
}

int64_t path_calls_ns(const struct analysis *analysis, struct path_question question)
{
	int64_t ns = 0;
	FOR_EACH_SHARE (share, analysis)
		if (share->doing.kind != STEP_COMPUTING && share->doing.kind != SHARE_HELD_UP &&
		    share->doing.kind != STEP_HANDOVER && share->doing.site.call &&
		    answers(&share->doing, &question))
			ns += share->ns;
	return ns;
}

static bool is_wait_for(const struct doing *doing, const struct lock_totals *lock)
{
	if (lock->process && doing->site.image->process != lock->process)
		return false;
	if (lock->address && doing->lock && lock->kind->identity == LOCK_IS_ADDRESS)
		return doing->lock == lock->address;
	/* Locks that share a name, or have no address, are known by where they are taken. */
	TALLY_FOR_EACH (entry, &lock->wait_sites)
		if (doing->lock && entry->site.call == doing->site.call &&
		    (entry->site.address == doing->site.address ||
		     site_place(&entry->site) == site_place(&doing->site)))
			return true;
	return false;
}

int64_t path_lock_ns(const struct analysis *analysis, const struct lock_totals *lock)
{
	/* Whoever works holds the interpreter's lock. */
	if (lock->kind->identity == LOCK_IS_INTERPRETER && lock->process)
		return totals_of_process(analysis, lock->process)->path_ns;
	int64_t ns = 0;
	/* A wait that timed out, to be tried again, is a sleep. */
	FOR_EACH_SHARE (share, analysis)
		if ((share->doing.kind == SHARE_HELD_UP || share->doing.kind == STEP_SLEEP) &&
		    is_wait_for(&share->doing, lock))
			ns += share->ns;
	return ns;
}
