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
