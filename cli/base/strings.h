/* A list of strings that it owns. A zeroed struct is empty. */
#pragma once

#include "cli/base/message.h"

#include <cjson/cJSON.h>

struct strings {
	char **items;
	size_t count;
};

/* Adds nothing if the same string is there. */
void strings_add(struct strings *strings, const char *format, ...) PRINTF_LIKE(2);
/* "a, b, c and more" */
char *strings_join(const struct strings *strings, size_t limit);
cJSON *strings_json(const struct strings *strings);
void strings_free(struct strings *strings);
