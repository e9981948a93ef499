#include "cli/expect/condition.h"
#include "cli/memory.h"
#include "cli/units.h"

#include <ctype.h>
#include <fnmatch.h>

#define SPACES " \t"

static char *trimmed(const char *text, size_t length)
{
	for (; length && isblank((unsigned char)*text); length--)
		text++;
	while (length && isblank((unsigned char)text[length - 1]))
		length--;
	return copy_bytes(text, length);
}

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
		char *name = trimmed(rest, length);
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

enum relation { EXACTLY, AT_MOST, AT_LEAST, BELOW, ABOVE };

static const struct comparison {
	const char *sign;
	enum relation relation;
} comparisons[] = {
	{"<=", AT_MOST}, {">=", AT_LEAST}, {"≤", AT_MOST}, {"≥", AT_LEAST},
	{"==", EXACTLY}, {"=", EXACTLY},   {"<", BELOW},   {">", ABOVE},
};

static const struct comparison *find_comparison(const char **at)
{
	for (; **at; ++*at)
		for (size_t i = 0; i < COUNT_OF(comparisons); i++)
			if (!strncmp(*at, comparisons[i].sign, strlen(comparisons[i].sign)))
				return &comparisons[i];
	return NULL;
}

static uint64_t parse_limit(const char *origin, const char *text, const char *number,
			    enum quantity quantity)
{
	uint64_t limit;
	int64_t ns;
	if (quantity == QUANTITY_COUNT && parse_count(number, &limit))
		return limit;
	if (quantity == QUANTITY_BYTES && parse_size(number, &limit))
		return limit;
	/* Read as seconds, the 50 of someone who thinks in milliseconds would always hold. */
	bool has_unit = number[strspn(number, SPACES "0123456789.")];
	if (quantity == QUANTITY_DURATION && has_unit && parse_duration(number, &ns))
		return (uint64_t)ns;
	static const char *const examples[] = {
		[QUANTITY_COUNT] = "a whole number, such as '<=4'",
		[QUANTITY_BYTES] = "a size, such as '<=64K'",
		[QUANTITY_DURATION] = "a time with its unit, such as '<50ms'",
	};
	die(origin, "'%s' must end in one of = < <= > >= and %s, in quotes for a shell", text,
	    examples[quantity]);
}

struct condition condition_parse(const char *origin, const char *text, enum quantity quantity)
{
	const char *sign = text;
	const struct comparison *comparison = find_comparison(&sign);
	enum relation relation = quantity == QUANTITY_DURATION ? AT_MOST : EXACTLY;
	if (comparison)
		relation = comparison->relation;
	if (comparison && sign > text && sign[-1] == '!')
		die(origin, "'%s': the comparisons are = < <= > >=", text);
	const char *number = comparison ? sign + strlen(comparison->sign) : text;
	uint64_t limit = parse_limit(origin, text, number, quantity);
	if (relation == BELOW && limit == 0)
		die(origin, "'%s' can never hold", text);

	static const char *const words[] = {"exactly", "at most", "at least", "less than",
					    "more than"};
	struct human shown =
		quantity == QUANTITY_DURATION ? human_duration((int64_t)limit) : human_count(limit);
	struct bound bound = {0, UINT64_MAX, format_string("%s %s", words[relation], shown.text)};
	if (relation != AT_MOST && relation != BELOW)
		bound.least = limit + (relation == ABOVE);
	if (relation != AT_LEAST && relation != ABOVE)
		bound.most = limit - (relation == BELOW);
	return (struct condition){trimmed(text, comparison ? (size_t)(sign - text) : 0), bound};
}
