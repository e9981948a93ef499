/* The one pass over the trace, and what every verdict owes to it. */
#pragma once

#include "cli/expect/list.h"

/* Gives each assertion its verdict. Returns false if the trace cannot be read. */
bool pass_run(struct trace *trace, struct assertion_list *list);

/* Notes the bytes that the traced calls of each thread wrote. */
void doubts_note_call(const struct call *call);
/* Adds each reason why the trace may lack events that the assertion is about. */
void doubts_collect(struct assertion *assertion, const struct replay *replay);
void doubts_clear(void);
