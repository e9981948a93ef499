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

struct sighting sighting_of_call(const struct call *call)
{
	struct sighting sighting = {
		.thread = call->thread,
		.site = site_of(call),
		.call = call->name,
		.path = call->file ? call->file->name : NULL,
		.to_path = call->to_file ? call->to_file->name : NULL,
		.clock_ns = call->start_ns,
	};
	if (call->opening)
		sighting.opened = call->opening->site;
	return sighting;
}

void assertion_see(struct assertion *assertion, struct sighting sighting, uint64_t amount)
{
	const void *key[] = {
		sighting.thread,
		sighting.site.image,
		(const void *)(uintptr_t)sighting.site.address,
		sighting.call,
		sighting.path,
		sighting.to_path,
		sighting.command,
		sighting.remark,
		site_successor(&sighting.site),
	};
	struct sighting *kept =
		table_object_bytes(&assertion->sightings_by_site, key, sizeof key, sizeof *kept);
	if (kept->count == 0)
		ARRAY_APPEND(assertion->sightings, assertion->sighting_count, kept);
	if (kept->count == 0 || amount > kept->greatest) {
		memcpy(kept, &sighting, offsetof(struct sighting, count));
		kept->needs_full_sight = sighting.needs_full_sight;
		kept->greatest = amount;
	}
	/* Only some calls have a stack, and any one of them beats a site in a library. */
	if (!kept->site.stack && sighting.site.stack)
		kept->site = sighting.site;
	kept->count++;
	kept->total += amount;
}

void assertion_settle_sightings(struct assertion *assertion)
{
	size_t kept = 0;
	for (size_t i = 0; i < assertion->sighting_count; i++)
		if (scope_has_thread(&assertion->question.filter, assertion->sightings[i]->thread))
			assertion->sightings[kept++] = assertion->sightings[i];
	assertion->sighting_count = kept;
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
	assertion_settle_sightings(assertion);
	uint64_t count = 0;
	bool is_certain = false;
	for (size_t i = 0; i < assertion->sighting_count; i++) {
		count += assertion->sightings[i]->count;
		is_certain |= !assertion->sightings[i]->needs_full_sight;
	}
	conclude(assertion, count == 0, is_certain);
	return count;
}
