#include "cli/evidence/call_set.h"
#include "calls/list.h"
#include "cli/base/memory.h"

_Noreturn static void refuse_name(const char *origin, const struct call_word *word)
{
	const char *suggestion = call_word_suggest(word);
	if (suggestion)
		die(origin, "'%.*s' is no traced call or group; did you mean '%s'?",
		    (int)word->length, word->text, suggestion);
	die(origin, "'%.*s' is no traced call or group", (int)word->length, word->text);
}

/* Most likely a shell variable that was not set, and "=0" would hold without it. */
static bool lacks_a_name(const char *text)
{
	for (;; text += strcspn(text, ",|") + 1) {
		if (strspn(text, " \t") == strcspn(text, ",|"))
			return true;
		if (!strpbrk(text, ",|"))
			return false;
	}
}

struct call_set call_set_parse(const char *origin, const char *text)
{
	if (lacks_a_name(text))
		die(origin, "a call's name is missing; write it as in 'fsync>=1'");
	struct call_set calls = {0};
	struct call_list list = {.rest = text, .prefers_calls = true};
	struct call_word word;
	for (bool is_first = true; call_list_next(&list, &word); is_first = false) {
		if (!call_word_is_known(&word))
			refuse_name(origin, &word);
		if (is_first && word.sign == '-')
			calls = call_set_of_effects(UINT64_MAX);
		for (int id = 0; id < CALL_ID_LIMIT; id++)
			calls.has[id] =
				call_word_apply(&word, call_word_has(&word, id), calls.has[id]);
	}
	if (!memchr(calls.has, true, sizeof calls.has))
		die(origin, "'%s' leaves no call", text);
	return calls;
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
