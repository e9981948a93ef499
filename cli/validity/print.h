/* A verdict, for people and for programs. */
#pragma once

#include "cli/validity/check.h"

enum { SHOWN_LINE_LIMIT = 20 };

/* "PATH: byte N: text [rule]", not escaped. Free it. */
char *problem_describe(const struct problem *problem);

void verdict_print(const char *directory, const struct verdict *verdict);
cJSON *verdict_to_json(const char *directory, const struct verdict *verdict);
