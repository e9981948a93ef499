/* JSON that is kept as text and edited in place, for the traced process, where a
 * JSON library would share the program's allocator. Memory comes from the kernel.
 *
 * A path is keys joined by dots, escaped as in JSON. A value is JSON text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. `bytes` ends in a NUL, and moves as the text grows. */
struct json_text {
	char *bytes;
	size_t size, capacity;
	/* Memory ran out, and an edit is missing. */
	bool failed;
};

void json_text_free(struct json_text *text);

/* Makes room for `size` more bytes. */
bool json_text_reserve(struct json_text *text, size_t size);
void json_text_add(struct json_text *text, const char *bytes, size_t size);
void json_text_add_string(struct json_text *text, const char *string);
/* Without the quotes. */
void json_text_add_escaped(struct json_text *text, const char *string);
/* Adds the first value of `json` without its white space; false if it is malformed. */
bool json_text_add_compact(struct json_text *text, const char *json);
/* Adds what a well-formed JSON string stands for. */
void json_text_add_unescaped(struct json_text *text, const char *quoted);

/* The text of an int, which lasts to the end of the caller's block. */
#define JSON_NUMBER(number) json_text_number((char[16]){0}, number)
const char *json_text_number(char text[static 16], int number);

/* The end of the value that starts at `value`, or NULL if it is malformed. */
const char *json_text_skip(const char *value);

/* For the two below, the text is a well-formed object. */

/* The start of the value, or NULL. */
const char *json_text_find(const struct json_text *text, const char *path);

enum json_edit { JSON_SET = '=', JSON_APPEND = '+', JSON_REMOVE = '-' };

/* Makes the objects that lead to `path`, and the array to append to. Returns
 * false if a value of another type is in the way. */
bool json_text_edit(struct json_text *text, enum json_edit edit, const char *path,
		    const char *value);
