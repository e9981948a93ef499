/* What cJSON lacks: exact 64-bit integers, and strings from any bytes. cJSON
 * allocates through allocate(), so none of its constructors returns NULL. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

cJSON *json_integer(int64_t value);
cJSON *json_unsigned(uint64_t value);
/* Valid UTF-8 (see escape_to_utf8); a NULL string gives null. */
cJSON *json_text(const char *string);
cJSON *json_bytes(const char *bytes, size_t size);
/* The string "0x…", since many JSON readers round large numbers. */
cJSON *json_address(uint64_t address);

/* Each copies the key. */
void json_add_integer(cJSON *object, const char *key, int64_t value);
void json_add_unsigned(cJSON *object, const char *key, uint64_t value);
void json_add_text(cJSON *object, const char *key, const char *string);
/* Null for a negative number. */
void json_add_known(cJSON *object, const char *key, int64_t value);

/* Returns a new object at the end of `array`. */
cJSON *json_append_object(cJSON *array);

/* For numbers that are someone else's: each reads back as the same double, where cJSON
 * drops the last digits of some. Free the text. */
char *json_to_exact_text(const cJSON *value, bool is_indented);

/* Print the value and a newline, indented or on one line, and delete it. */
void json_print(FILE *to, cJSON *value);
void json_print_line(FILE *to, cJSON *value);
