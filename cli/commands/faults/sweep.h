/* Tries a fault at each place of a command, and judges what follows. */
#pragma once

#include "cli/commands/faults/account.h"
#include "cli/commands/faults/trial.h"

/* Worst first. */
enum fault_outcome {
	FAULT_CRASH,
	FAULT_HANG,
	FAULT_CORRUPT,
	FAULT_IGNORED,
	FAULT_NOT_REACHED,
	FAULT_RECOVERED,
	FAULT_REPORTED,
	FAULT_OUTCOME_COUNT
};

static inline bool fault_is_bad(enum fault_outcome outcome)
{
	return outcome <= FAULT_IGNORED;
}

enum fault_kind { FAULT_BY_ERROR, FAULT_BY_SHORTNESS, FAULT_BY_KILL };

/* One fault at one place: the worst of its runs. */
struct fault {
	const struct place_account *place;
	const struct attempt *attempt;
	enum fault_kind kind;
	/* "ENOSPC", "short" or "kill". */
	const char *error;
	size_t run_count;
	enum fault_outcome outcome;
	char *rule, *detail;
};

struct sweep {
	struct trial_plan plan;
	/* A list of calls, and the rest of a rule that narrows them; the second may be empty. */
	const char *calls, *selectors;
	bool kills;
	size_t run_limit;

	struct account survey;
	/* Those that were tried, worst first. */
	struct fault *faults;
	size_t fault_count;
	/* Without the first; and those that the limit left out. */
	size_t run_count, untried_count;
	/* How a run ended that met no fault and failed all the same; or NULL. */
	char *failure_without_fault;
	/* Why it is no pass, even if no row is bad. */
	struct strings doubts;
};

/* Ends the command if there is nothing to compare with, or nothing to try. */
void sweep_run(struct sweep *sweep);
