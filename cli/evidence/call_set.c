#include "cli/evidence/call_set.h"
#include "cli/base/memory.h"

#include <fnmatch.h>

_Noreturn static void refuse_name(const char *origin, const char *name)
{
	size_t length = strlen(name);
	const char *suggestion = call_suggest(name, length);
	/* Aliases such as pwrite64 are recorded under the plain name. */
	int plain = call_find(name, strcspn(name, "6"));
	if (plain > 0)
		suggestion = call_table[plain].name;
	if (suggestion)
		die(origin, "'%s' is no traced call or group; did you mean '%s'?", name,
		    suggestion);
	die(origin, "'%s' is no traced call or group", name);
}

static void add_name(struct call_set *calls, const char *origin, const char *name)
{
	/* sync, poll and sleep are both calls and groups. */
	bool is_group = name[0] == '@';
	name += is_group;
	size_t length = strlen(name);
	bool has_brackets = length > 2 && strcmp(name + length - 2, "()") == 0;
	int only = is_group ? -1 : call_find(name, length - (has_brackets ? 2 : 0));
	if (only > 0) {
		calls->has[only] = true;
		return;
	}
	int group = call_group_find(name, length);
	bool found = false;
	for (int id = 0; id < CALL_ID_LIMIT; id++) {
		const char *known = call_table[id].name;
		if (group >= 0 ? call_in_group(id, group)
			       : *known && !is_group && !fnmatch(name, known, FNM_CASEFOLD))
			found = calls->has[id] = true;
	}
	if (!found)
		refuse_name(origin, name);
}

struct call_set call_set_parse(const char *origin, const char *text)
{
	struct call_set calls = {0};
	for (const char *rest = text;; rest++) {
		size_t length = strcspn(rest, ",|");
		char *name = copy_trimmed(rest, length);
		if (!*name)
			die(origin, "a call's name is missing; write it as in 'fsync>=1'");
		add_name(&calls, origin, name);
		free(name);
		rest += length;
		if (!*rest)
			return calls;
	}
}

struct call_set call_set_of_effects(uint64_t effects)
{
	struct call_set calls = {0};
	for (int id = 0; id < CALL_ID_LIMIT; id++)
		calls.has[id] = call_table[id].name[0] && effects >> call_table[id].effect & 1;
	return calls;
}

struct call_set call_set_relatives(const struct call_set *calls)
{
	uint64_t effects = 0;
	for (int id = 0; id < CALL_ID_LIMIT; id++)
		if (calls->has[id])
			effects |= UINT64_C(1) << call_table[id].effect;
	struct call_set relatives = call_set_of_effects(effects & ~EFFECTS(NONE));
	for (int id = 0; id < CALL_ID_LIMIT; id++)
		relatives.has[id] &= !calls->has[id];
	return relatives;
}
