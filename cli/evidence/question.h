/* What must be in a trace for it to answer a question about the program. */
#pragma once

#include "cli/evidence/call_set.h"
#include "cli/evidence/scope.h"

/* A zeroed struct is about the whole trace, and needs no call. */
struct question {
	struct filter filter;
	/* The least enum call_level at which each call must have been recorded. */
	unsigned char needs[CALL_ID_LIMIT];
	/* Finding no such thread or program is an answer, not a misspelt name. */
	bool asks_if_name_occurs;
};

void question_need_calls(struct question *question, const struct call_set *calls,
			 enum call_level level);
void question_need_effects(struct question *question, uint64_t effects);
/* As filter_start(); also needs the calls that the filter goes by. */
int question_start(struct question *question, struct trace *trace, bool asks_at_end);
