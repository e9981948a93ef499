/* stream.json as the stock tools read it, which is more strictly than cJSON does. */
#pragma once

#include "cli/validity/fault.h"

#include <cjson/cJSON.h>
#include <stdint.h>

enum { TEXT_FILE_LIMIT = 64 << 20 };

/* The text has a NUL after it. Returns an object, or NULL with the fault and its byte. */
cJSON *metadata_parse(const char *text, size_t size, struct fault *fault, int64_t *offset);

/* `path` is keys joined by dots. These return NULL or 0 where there is none;
 * a number that no int holds gives INT_MIN. */
cJSON *metadata_item(const cJSON *object, const char *path);
const char *metadata_string(const cJSON *object, const char *path);
int metadata_integer(const cJSON *object, const char *path);

/* Reads a key that is a decimal number. */
bool metadata_key_number(const cJSON *item, int64_t *number);

/* Adds or replaces the item, and makes the objects that lead to it. */
void metadata_set(cJSON *object, const char *path, cJSON *value);
