/* Why a trace may not hold everything that a question is about. */
#pragma once

#include "cli/base/strings.h"
#include "cli/evidence/question.h"

/* Adds each reason, with its fix. Call it from the `finish` hook of the pass. */
void doubts_collect(struct strings *doubts, struct question *question, const struct replay *replay);

/* For the pass, which counts the bytes that the traced calls of each thread wrote. */
void doubts_note_call(const struct call *call);
void doubts_clear(void);
