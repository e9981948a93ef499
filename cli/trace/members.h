/* The members of a parsed stream.json. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

/* Puts spaces in place of the comments that the stock tools allow. */
void metadata_blank_comments(char *text);
/* Takes what the stock tools take, and more. `end`, which may be NULL, gets the byte
 * at which the text stopped making sense. */
cJSON *metadata_from_text(const char *text, size_t size, size_t *end);

/* `path` is keys joined by dots. These return NULL or 0 where there is none;
 * a number that no int holds gives INT_MIN. */
cJSON *metadata_item(const cJSON *object, const char *path);
const char *metadata_string(const cJSON *object, const char *path);
int metadata_integer(const cJSON *object, const char *path);
/* For readers, which take the nearest int instead. */
int metadata_integer_or(const cJSON *object, const char *path, int absent);

/* Reads a key or string that is a decimal number; `text` may be NULL. */
bool metadata_parse_number(const char *text, int64_t *number);

/* Adds or replaces the item, and makes the objects that lead to it. */
void metadata_set(cJSON *object, const char *path, cJSON *value);
