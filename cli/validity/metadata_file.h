/* stream.json as the stock tools read it, which is more strictly than cJSON does. */
#pragma once

#include "cli/trace/members.h"
#include "cli/validity/fault.h"

enum { TEXT_FILE_LIMIT = 64 << 20 };

/* The text has a NUL after it. Returns an object, or NULL with the fault and its byte. */
cJSON *metadata_parse(const char *text, size_t size, struct fault *fault, int64_t *offset);
