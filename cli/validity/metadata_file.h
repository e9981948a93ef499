/* stream.json as the stock tools read it, which is more strictly than cJSON does. */
#pragma once

#include "cli/trace/limits.h"
#include "cli/trace/members.h"
#include "cli/validity/fault.h"

/* The text has a NUL after it. Returns an object, or NULL with the fault and its byte. */
cJSON *metadata_parse(const char *text, size_t size, struct fault *fault, int64_t *offset);

/* Whether the text that the readers take as `metadata` passes once it is printed anew. */
bool metadata_is_mended_by_printing(const cJSON *metadata);

/* Whether metadata_parse() takes the text. */
bool metadata_is_sound(const char *text);
