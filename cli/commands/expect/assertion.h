/* An assertion, from what the user typed to its verdict. Each kind is a set of
 * hooks on the one pass. Everything here lives until the command exits. */
#pragma once

#include "cli/base/memory.h"
#include "cli/base/strings.h"
#include "cli/base/table.h"
#include "cli/base/units.h"
#include "cli/commands/expect/condition.h"
#include "cli/evidence/question.h"
#include "cli/evidence/verdict.h"
#include "cli/replay/sites.h"

/* Something that the trace shows, and that a verdict rests on. */
struct occurrence {
	struct thread *thread;
	struct site site;
	/* Where its descriptor was opened: the site of a call inside stdio says little. */
	struct site opened;
	/* Each may be NULL. */
	const char *call, *path, *to_path, *command, *remark;
	int64_t clock_ns;
	/* How often it was seen, and the sum and the greatest of its amounts. */
	uint64_t count, total, greatest;
	/* It rests on something that did not happen, so a gap in the trace could explain it. */
	bool rests_on_absence;
	/* It explains the offence before it, and is none itself. */
	bool is_context;
};

struct assertion {
	const struct assertion_kind *kind;
	struct strings values;
	/* For messages: "FILE:LINE", or NULL on the command line. */
	const char *origin;
	struct question question;
	void *state;

	/* In the order to show, once judged. */
	struct occurrence **occurrences;
	size_t occurrence_count;
	struct table occurrences_by_site;

	enum verdict verdict;
	char *expected, *found;
	/* What the trace cannot show, each with its fix; and hints that decide nothing. */
	struct strings doubts, notes;
	/* Why it may hold only for want of anything to judge: notes, or with --strict doubts. */
	struct strings vacancies;
	/* By index: whether the narrowing selects some call of that thread. */
	bool *threads_with_call;
	size_t thread_count;
	/* The same with --descendants, to tell whether that would matter; may be NULL. */
	struct assertion *with_descendants;
};

enum value_form { VALUE_NONE, VALUE_WORD, VALUE_TWO_WORDS, VALUE_CONDITION };

struct assertion_kind {
	/* The option, without its dashes. */
	const char *name;
	enum value_form form;
	/* The kinds of filter that it takes. */
	unsigned filters;
	/* Repeating it adds values to one assertion. */
	bool accumulates;
	size_t state_size;
	/* Reads the values, and sets `expected` and `needs`. Exits on a bad value. */
	void (*prepare)(struct assertion *assertion);
	/* These three may be NULL. They get what is out of scope too. */
	void (*call)(struct assertion *assertion, const struct call *call);
	void (*record)(struct assertion *assertion, struct thread *thread, enum record_kind kind,
		       const struct fields *fields, int64_t clock_ns);
	void (*opening_end)(struct assertion *assertion, const struct opening *opening);
	/* Sets `found` and `verdict`. The doubts that any kind shares are already there. */
	void (*judge)(struct assertion *assertion, const struct replay *replay);
};

extern const struct assertion_kind calls_kind, errors_kind, bytes_kind, longest_call_kind,
	longest_wait_kind, before_kind, before_each_kind, synced_before_kind, durable_kind,
	atomic_replace_kind, threads_kind, processes_kind, fd_leaks_kind, thread_leaks_kind,
	child_left_kind, network_kind, network_only_kind, reads_under_kind, writes_under_kind,
	lock_inversion_kind, peak_rss_kind, page_faults_kind;

/* The options that give this assertion, quoted for a shell. */
char *assertion_text(const struct assertion *assertion);

/* For every record: what a row says that the command was given, or NULL. `listers` is its state. */
const struct opening *given_opening(struct table *listers, struct thread *thread,
				    enum record_kind kind, const struct fields *fields);

struct occurrence occurrence_of_call(const struct call *call);
/* Equal occurrences are kept once, so memory follows the program's size and not
 * its run. The one kept is that with the greatest amount, else the first. */
void assertion_note(struct assertion *assertion, struct occurrence occurrence, uint64_t amount);
/* Drops the occurrences of threads that the scope leaves out. A thread's name is
 * final only now: its creator may set it while the thread already runs. */
void assertion_drop_other_threads(struct assertion *assertion);

/* Keeps the first few, so it may be called for every call. */
void assertion_doubt(struct assertion *assertion, const char *format, ...) PRINTF_LIKE(2);
/* For a call whose file the trace cannot name. */
void assertion_doubt_nameless(struct assertion *assertion, const struct call *call);

/* A sum, and the parts of it that belong to the last run and to stale ones. */
struct tally_by_run {
	uint64_t all, last, stale;
};

/* `thread` may be NULL. */
void assertion_tally(struct tally_by_run *tally, const struct thread *thread, uint64_t amount);
/* For a quantity that unseen events could only raise. */
void assertion_judge_bound(struct assertion *assertion, const struct bound *bound,
			   struct tally_by_run seen);
/* For a kind whose occurrences are all offences. Returns how many there were. */
uint64_t assertion_judge_offences(struct assertion *assertion);
/* What it found is so many of a thing. */
void assertion_set_found(struct assertion *assertion, uint64_t count, const char *one,
			 const char *many);

static inline struct occurrence occurrence_of_origin(const struct origin *origin)
{
	return (struct occurrence){.thread = origin->thread,
				   .site = origin->site,
				   .call = origin->site.call,
				   .clock_ns = origin->clock_ns};
}
