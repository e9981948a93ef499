#include "cli/commands/faults/sweep.h"

#include "cli/base/memory.h"
#include "cli/base/progress.h"
#include "cli/base/units.h"

#include <inttypes.h>
#include <unistd.h>

/* Unless the user gives one, a run's limit is so many times the first run, and at least so long. */
enum { LIMIT_FACTOR = 10, LEAST_LIMIT_S = 5 };

static const char *trace_directory;

/* What such a call meets in real life; NULL if it is not to be tried. */
static const char *realistic_error(const struct place_account *place)
{
	bool is_socket = place->first.file_kind == FILE_SOCKET;
	switch (call_table[place->call_id].effect) {
	case EFFECT_WRITE:
	case EFFECT_COPY:
		return is_socket ? "ECONNRESET" : "ENOSPC";
	case EFFECT_READ:
		return is_socket ? "ECONNRESET" : "EIO";
	case EFFECT_SYNC:
	case EFFECT_FLUSH:
	case EFFECT_CLOSE:
	case EFFECT_RESIZE:
	case EFFECT_ATTRIBUTES:
		return "EIO";
	case EFFECT_OPEN:
		return place->first.change ? "ENOSPC" : "EACCES";
	case EFFECT_RENAME:
	case EFFECT_LINK:
	case EFFECT_MAKE_DIRECTORY:
	case EFFECT_MAKE_NODE:
		return "ENOSPC";
	case EFFECT_LOOKUP:
	case EFFECT_REMOVE:
	case EFFECT_CHDIR:
	case EFFECT_EXEC:
		return "EACCES";
	case EFFECT_NEW_FD:
	case EFFECT_DUP:
	case EFFECT_SOCKET:
	case EFFECT_ACCEPT:
		return "EMFILE";
	case EFFECT_CONNECT:
		return "ECONNREFUSED";
	case EFFECT_BIND:
		return "EADDRINUSE";
	case EFFECT_FILE_LOCK:
		return "ENOLCK";
	case EFFECT_RESOLVE:
	case EFFECT_CREATE_THREAD:
		return "EAGAIN";
	case EFFECT_FORK:
	case EFFECT_SPAWN:
	case EFFECT_ALLOCATE:
		return "ENOMEM";
	default:
		return NULL;
	}
}

static void plan_faults(struct sweep *sweep)
{
	TABLE_FOR_EACH (entry, &sweep->survey.places) {
		const struct place_account *place = entry->value;
		const char *error = place->first.ordinal ? realistic_error(place) : NULL;
		if (sweep->kills && place->change_count)
			ARRAY_APPEND(sweep->faults, sweep->fault_count,
				     (struct fault){place, &place->first, FAULT_BY_KILL,
						    .error = "kill"});
		if (!sweep->kills && error)
			ARRAY_APPEND(sweep->faults, sweep->fault_count,
				     (struct fault){place, &place->first, FAULT_BY_ERROR,
						    .error = error});
		if (!sweep->kills && place->first_divisible.ordinal)
			ARRAY_APPEND(sweep->faults, sweep->fault_count,
				     (struct fault){place, &place->first_divisible,
						    FAULT_BY_SHORTNESS, .error = "short"});
	}
}

/* Sizes may differ a little from run to run, so less than half of what was denied is no loss. */
static bool falls_short(uint64_t done, uint64_t wanted, uint64_t denied)
{
	return done < wanted && wanted - done >= (denied + 1) / 2;
}

/* What was done to the files whose names the other run did not use: those drawn at random. */
static uint64_t done_to_own_files(const struct account *account, const struct account *other,
				  enum change change)
{
	uint64_t done = 0;
	TABLE_FOR_EACH (entry, &account->files) {
		const struct file_account *file = entry->value;
		if (!account_find_file(other, file->name))
			done += file->done[change];
	}
	return done;
}

/* Whether the run did less than the first one, both to that file and from that place. */
static bool left_undone(const struct account *survey, const struct fault *fault,
			const struct account *account)
{
	const struct attempt *wanted = fault->attempt, *got = &account->fault;
	const struct place_account *place = table_get(&account->places, fault->place->hash);
	if (!wanted->change || !got->change || !place)
		return false;
	uint64_t denied = wanted->change != CHANGES_BYTES ? 1
			  : wanted->size > got->size	  ? wanted->size - got->size
							  : 1;
	if (!falls_short(place->done, fault->place->done, denied))
		return false;
	if (!account_find_file(survey, got->file->name))
		return falls_short(done_to_own_files(account, survey, wanted->change),
				   done_to_own_files(survey, account, wanted->change), denied);
	return falls_short(got->file->done[wanted->change], wanted->file->done[wanted->change],
			   denied);
}

static enum fault_outcome judge(const struct sweep *sweep, const struct fault *fault,
				const struct trial *trial, const struct account *account)
{
	if (!account->fault.ordinal)
		return FAULT_NOT_REACHED;
	if (account->crash_count > sweep->survey.crash_count)
		return FAULT_CRASH;
	if (trial->command.timed_out)
		return FAULT_HANG;
	if (!run_succeeded(&trial->check))
		return FAULT_CORRUPT;
	if (fault->kind == FAULT_BY_KILL)
		return FAULT_RECOVERED;
	if (trial->command.status)
		return FAULT_REPORTED;
	return left_undone(&sweep->survey, fault, account) ? FAULT_IGNORED : FAULT_RECOVERED;
}

static char *explain(enum fault_outcome outcome, const struct trial *trial,
		     const struct account *account)
{
	if (outcome == FAULT_CRASH)
		return copy_string(account->crash);
	bool is_of_check = outcome == FAULT_CORRUPT;
	char *ending = run_describe(is_of_check ? &trial->check : &trial->command);
	char *detail = format_string("the %s %s", is_of_check ? "check" : "command", ending);
	free(ending);
	return detail;
}

/* Returns whether the place was called again after its fault. */
static bool try_fault(struct sweep *sweep, struct fault *fault, int64_t ordinal, bool lasts)
{
	static const char *const effects[] = {"error=", "", ""};
	if (sweep->run_count == sweep->run_limit) {
		sweep->untried_count++;
		return false;
	}
	char *rule = format_string("%s:%s%s%s%s:at=%" PRIx64 ":when=%" PRId64 "%s",
				   call_table[fault->place->call_id].name, effects[fault->kind],
				   fault->error, fault->kind == FAULT_BY_KILL ? "=after" : "",
				   sweep->selectors, fault->place->hash, ordinal, lasts ? "+" : "");
	struct trial trial = trial_run(&sweep->plan, rule);
	struct account account = account_read(trace_directory, false);
	enum fault_outcome outcome = judge(sweep, fault, &trial, &account);
	if (outcome == FAULT_NOT_REACHED && !run_succeeded(&trial.command) &&
	    !sweep->failure_without_fault)
		sweep->failure_without_fault = run_describe(&trial.command);
	bool is_worse = fault_is_bad(outcome) ? outcome < fault->outcome
					      : fault->outcome == FAULT_NOT_REACHED;
	if (!fault->run_count++ || is_worse) {
		free(fault->rule);
		free(fault->detail);
		fault->outcome = outcome;
		fault->rule = copy_string(rule);
		fault->detail = explain(outcome, &trial, &account);
	}
	const struct place_account *place = table_get(&account.places, fault->place->hash);
	bool is_called_again = place && place->count > ordinal;
	sweep->run_count++;
	account_free(&account);
	trial_free(&trial);
	free(rule);
	return is_called_again;
}

static size_t runs_for(const struct fault *fault)
{
	return fault->kind == FAULT_BY_KILL ? fault->place->change_count : 1;
}

/* Every place has its first turn before any has a second, in case the limit ends the sweep. */
static void try_all(struct sweep *sweep, size_t planned_count)
{
	progress_begin("trying faults", planned_count);
	for (size_t turn = 0, done = 0; done < planned_count; turn++) {
		for (size_t i = 0; i < sweep->fault_count; i++) {
			struct fault *fault = &sweep->faults[i];
			if (turn >= runs_for(fault))
				continue;
			progress_update(done++);
			int64_t ordinal = fault->kind == FAULT_BY_KILL ? fault->place->changes[turn]
								       : fault->attempt->ordinal;
			/* A retry gets past one error. A full disk stays full. */
			if (try_fault(sweep, fault, ordinal, false) &&
			    fault->kind == FAULT_BY_ERROR && fault->outcome == FAULT_RECOVERED)
				try_fault(sweep, fault, ordinal, true);
		}
	}
	progress_end();
}

static void survey(struct sweep *sweep)
{
	char *rule = format_string("%s:survey%s", sweep->calls, sweep->selectors);
	struct trial trial = trial_run(&sweep->plan, rule);
	const char *program = sweep->plan.command[0];
	if (!run_succeeded(&trial.command))
		die(program, "it must succeed without a fault, but %s",
		    run_describe(&trial.command));
	if (!run_succeeded(&trial.check))
		die(NULL, "--check must pass without a fault, but %s", run_describe(&trial.check));
	if (!trial.left_trace)
		die(program, "it left no trace, so no fault can reach it%s%s",
		    trial.command.message ? "; " : "", trial.command.message ?: "");
	sweep->survey = account_read(trace_directory, true);
	for (size_t i = 0; i < sweep->survey.gaps.count; i++)
		strings_add(&sweep->doubts, "some calls cannot be tried, since %s",
			    sweep->survey.gaps.items[i]);
	int64_t longer_ns = MAX(trial.command.duration_ns, trial.check.duration_ns);
	if (!sweep->plan.limit_ns)
		sweep->plan.limit_ns =
			MAX(LIMIT_FACTOR * longer_ns, LEAST_LIMIT_S * INT64_C(1000000000));
	trial_free(&trial);
	free(rule);
}

/* Among equals, in the order in which the program came to them. */
static void sort_worst_first(struct sweep *sweep)
{
	struct fault *sorted = NULL;
	size_t count = 0;
	for (enum fault_outcome outcome = 0; outcome < FAULT_OUTCOME_COUNT; outcome++)
		for (size_t i = 0; i < sweep->fault_count; i++)
			if (sweep->faults[i].run_count && sweep->faults[i].outcome == outcome)
				ARRAY_APPEND(sorted, count, sweep->faults[i]);
	free(sweep->faults);
	sweep->faults = sorted;
	sweep->fault_count = count;
}

void sweep_run(struct sweep *sweep)
{
	trace_directory = trials_begin();
	survey(sweep);
	plan_faults(sweep);
	size_t planned_count = 0;
	for (size_t i = 0; i < sweep->fault_count; i++)
		planned_count += runs_for(&sweep->faults[i]);
	if (!planned_count)
		die(sweep->plan.command[0],
		    "none of its selected calls %s, so there is nothing to try",
		    sweep->kills ? "changes a file" : "can be made to fail");
	notice(sweep->plan.command[0], "about %s to go, each with all its real effects",
	       COUNTED(MIN(planned_count, sweep->run_limit), "run").text);
	try_all(sweep, planned_count);
	sort_worst_first(sweep);
	if (sweep->untried_count)
		strings_add(&sweep->doubts,
			    "%s not tried; raise --max-runs, or narrow with --calls or --path",
			    count_with_noun(sweep->untried_count, "fault was", "faults were").text);
	if (sweep->failure_without_fault)
		strings_add(
			&sweep->doubts,
			"a run without a fault %s; so these rows prove nothing; restore the state "
			"with --setup",
			sweep->failure_without_fault);
}
