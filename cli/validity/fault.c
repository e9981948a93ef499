#include "cli/validity/fault.h"

#include <stdarg.h>
#include <stdio.h>

bool refuse(struct fault *fault, enum rule rule, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(fault->text, sizeof fault->text, format, arguments);
	va_end(arguments);
	fault->rule = rule;
	return false;
}

const char *rule_name(enum rule rule)
{
	static const char *const names[] = {
#define RULE(id, name) [RULE_##id] = (name),
#include "cli/validity/rules.def"
#undef RULE
	};
	return names[rule];
}
