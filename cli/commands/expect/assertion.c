#include "cli/commands/expect/assertion.h"

#include "cli/base/escape.h"
#include "cli/base/memory.h"

#include <stddef.h>
#include <stdio.h>

enum { DOUBTS_KEPT = 32 };

char *assertion_text(const struct assertion *assertion)
{
	char *text;
	size_t size;
	FILE *to = memory_stream(&text, &size);
	fprintf(to, "--%s", assertion->kind->name);
	for (size_t i = 0; i < assertion->values.count; i++) {
		if (i && assertion->kind->accumulates)
			fprintf(to, " --%s", assertion->kind->name);
		put_shell_word(to, assertion->values.items[i]);
	}
	char *filters = filter_text(&assertion->question.filter);
	fputs(filters, to);
	free(filters);
	fclose(to);
	return text;
}

const struct opening *given_opening(struct table *listers, struct thread *thread,
				    enum record_kind kind, const struct fields *fields)
{
	struct process *process = thread->process;
	if (process->parent || process->image->previous)
		return NULL;
	if (kind == RECORD_DESCRIPTORS)
		*table_slot(listers, process->index) =
			fields_number(fields, FIELD_CAUSE, 0) == LISTING_AT_START ? process : NULL;
	if (kind != RECORD_DESCRIPTOR || !table_get(listers, process->index))
		return NULL;
	return process_opening(process, (int)fields_number(fields, FIELD_FD, -1));
}

struct occurrence occurrence_of_call(const struct call *call)
{
	struct occurrence occurrence = {
		.thread = call->thread,
		.site = site_of(call),
		.call = call->name,
		.path = call->file ? call->file->name : NULL,
		.to_path = call->to_file ? call->to_file->name : NULL,
		.clock_ns = call->start_ns,
	};
	if (call->opening)
		occurrence.opened = call->opening->site;
	return occurrence;
}

void assertion_note(struct assertion *assertion, struct occurrence occurrence, uint64_t amount)
{
	const void *key[] = {
		occurrence.thread,
		occurrence.site.image,
		(const void *)(uintptr_t)occurrence.site.address,
		occurrence.call,
		occurrence.path,
		occurrence.to_path,
		occurrence.command,
		occurrence.remark,
		site_successor(&occurrence.site),
	};
	struct occurrence *known =
		table_object_bytes(&assertion->occurrences_by_site, key, sizeof key, sizeof *known);
	if (known->count == 0)
		ARRAY_APPEND(assertion->occurrences, assertion->occurrence_count, known);
	if (known->count == 0 || amount > known->greatest) {
		memcpy(known, &occurrence, offsetof(struct occurrence, count));
		known->rests_on_absence = occurrence.rests_on_absence;
		known->is_context = occurrence.is_context;
		known->greatest = amount;
	}
	/* Only some calls have a stack, and any one of them beats a site in a library. */
	if (!known->site.stack && occurrence.site.stack)
		known->site = occurrence.site;
	known->count++;
	known->total += amount;
}

void assertion_drop_other_threads(struct assertion *assertion)
{
	ARRAY_KEEP_IF(assertion->occurrences, assertion->occurrence_count, each,
		      scope_has_thread(&assertion->question.filter, (*each)->thread));
}

void assertion_doubt(struct assertion *assertion, const char *format, ...)
{
	if (assertion->doubts.count >= DOUBTS_KEPT)
		return;
	va_list arguments;
	va_start(arguments, format);
	char *text = format_string_list(format, arguments);
	va_end(arguments);
	strings_add(&assertion->doubts, "%s", text);
	free(text);
}

void assertion_doubt_nameless(struct assertion *assertion, const struct call *call)
{
	const char *program = call->image->program;
	/* A path is recorded when its call returns. */
	if (call->outcome != OUTCOME_RETURNED && !call->file)
		assertion_doubt(assertion, "%s ended inside %s, on a file that has no name yet",
				program, call->name);
	else if (history_may_lack_calls(call->thread->process))
		assertion_doubt(assertion,
				"%s calls %s on a file whose name fell into a gap in the trace",
				program, call->name);
	else
		assertion_doubt(
			assertion,
			"%s calls %s on a descriptor that no traced call opened; trace with "
			"'ovnitrace run --audit', or leave it out with --program",
			program, call->name);
}

static void conclude(struct assertion *assertion, bool holds, bool is_certain)
{
	if (!is_certain && assertion->doubts.count) {
		assertion->verdict = VERDICT_UNDECIDED;
		return;
	}
	assertion->verdict = holds ? VERDICT_HOLDS : VERDICT_FAILS;
	assertion->doubts.count = 0;
}

void assertion_tally(struct tally_by_run *tally, const struct thread *thread, uint64_t amount)
{
	tally->all += amount;
	if (!thread || history_run_of(thread->process) == history_run_count())
		tally->last += amount;
	else if (history_is_stale(thread->process))
		tally->stale += amount;
}

void assertion_judge_bound(struct assertion *assertion, const struct bound *bound,
			   struct tally_by_run seen)
{
	bool holds = bound_admits(bound, seen.all);
	bool is_certain = holds ? bound->most == UINT64_MAX : seen.all >= bound->least;
	if (bound->is_negated)
		is_certain = seen.all > bound->most;
	bool owes_to_stale = bound->is_negated ? !bound_admits(bound, seen.all - seen.stale)
					       : seen.all - seen.stale < bound->least &&
							 seen.stale >= bound->least;
	if (holds && owes_to_stale) {
		assertion_doubt(assertion, "it holds only by an earlier run of the same program in "
					   "this directory; " START_AFRESH);
		is_certain = false;
	} else if (holds && !bound_admits(bound, seen.last)) {
		strings_add(&assertion->notes, "it holds for the sum of %zu runs, not for the last",
			    history_run_count());
	}
	conclude(assertion, holds, is_certain);
}

void assertion_set_found(struct assertion *assertion, uint64_t count, const char *one,
			 const char *many)
{
	assertion->found = copy_string(count_with_noun(count, one, many).text);
}

uint64_t assertion_judge_offences(struct assertion *assertion)
{
	assertion_drop_other_threads(assertion);
	uint64_t count = 0;
	bool is_certain = false;
	for (size_t i = 0; i < assertion->occurrence_count; i++) {
		count += assertion->occurrences[i]->is_context ? 0
							       : assertion->occurrences[i]->count;
		is_certain |= !assertion->occurrences[i]->rests_on_absence;
	}
	conclude(assertion, count == 0, is_certain);
	return count;
}
