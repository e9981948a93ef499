#include "cli/commands/expect/assertion.h"

#include "cli/base/escape.h"

#include <stddef.h>
#include <stdio.h>

char *assertion_text(const struct assertion *assertion)
{
	char *text;
	size_t size;
	FILE *to = open_memstream(&text, &size);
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

static void conclude(struct assertion *assertion, bool holds, bool is_certain)
{
	if (!is_certain && assertion->doubts.count) {
		assertion->verdict = VERDICT_UNDECIDED;
		return;
	}
	assertion->verdict = holds ? VERDICT_HOLDS : VERDICT_FAILS;
	assertion->doubts.count = 0;
}

void assertion_judge_bound(struct assertion *assertion, const struct bound *bound, uint64_t seen)
{
	bool holds = bound_admits(bound, seen);
	conclude(assertion, holds, holds ? bound->most == UINT64_MAX : seen >= bound->least);
}

uint64_t assertion_judge_offences(struct assertion *assertion)
{
	assertion_drop_other_threads(assertion);
	uint64_t count = 0;
	bool is_certain = false;
	for (size_t i = 0; i < assertion->occurrence_count; i++) {
		count += assertion->occurrences[i]->count;
		is_certain |= !assertion->occurrences[i]->rests_on_absence;
	}
	conclude(assertion, count == 0, is_certain);
	return count;
}
