#include "cli/evidence/question.h"

void question_need_calls(struct question *question, const struct call_set *calls,
			 enum call_level level)
{
	for (int id = 0; id < CALL_ID_LIMIT; id++)
		if (calls->has[id] && question->needs[id] < level)
			question->needs[id] = level;
}

void question_need_effects(struct question *question, uint64_t effects)
{
	struct call_set calls = call_set_of_effects(effects);
	question_need_calls(question, &calls, LEVEL_ALWAYS);
}

int question_start(struct question *question, struct trace *trace, bool asks_at_end)
{
	struct filter *filter = &question->filter;
	int result = filter_start(filter, trace, asks_at_end);
	if (filter->kinds & BY(PATH))
		question_need_effects(question, DESCRIPTOR_EFFECTS);
	struct call_set named = {0};
	for (size_t i = 0; i < filter->call_word_count; i++) {
		const struct call_word *word = &filter->call_words[i];
		for (int id = 0; word->kind != WORD_ALL && id < CALL_ID_LIMIT; id++)
			named.has[id] =
				call_word_apply(word, call_word_has(word, id), named.has[id]);
	}
	question_need_calls(question, &named, LEVEL_CONTENDED);
	return result;
}
