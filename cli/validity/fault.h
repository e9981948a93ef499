/* One broken rule, in words. */
#pragma once

#include "cli/base/message.h"

#include <stdbool.h>

enum rule {
	RULE_NONE,
#define RULE(id, name) RULE_##id,
#include "cli/validity/rules.def"
#undef RULE
};

struct fault {
	enum rule rule;
	/* Not escaped. */
	char text[320];
};

/* Returns false, for `return refuse(…)`. */
bool refuse(struct fault *fault, enum rule rule, const char *format, ...) PRINTF_LIKE(3)
	__attribute__((cold));

const char *rule_name(enum rule rule);
