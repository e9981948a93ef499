#include "cli/base/json.h"
#include "cli/base/escape.h"
#include "cli/base/memory.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { NUMBER_SIZE = 32 };

cJSON *json_integer(int64_t value)
{
	char digits[NUMBER_SIZE];
	snprintf(digits, sizeof digits, "%" PRId64, value);
	return cJSON_CreateRaw(digits);
}

cJSON *json_unsigned(uint64_t value)
{
	char digits[NUMBER_SIZE];
	snprintf(digits, sizeof digits, "%" PRIu64, value);
	return cJSON_CreateRaw(digits);
}

cJSON *json_address(uint64_t address)
{
	char digits[NUMBER_SIZE];
	snprintf(digits, sizeof digits, "0x%" PRIx64, address);
	return cJSON_CreateString(digits);
}

cJSON *json_bytes(const char *bytes, size_t size)
{
	char *utf8 = escape_to_utf8(bytes, size);
	cJSON *value = cJSON_CreateString(utf8);
	free(utf8);
	return value;
}

cJSON *json_text(const char *string)
{
	return string ? json_bytes(string, strlen(string)) : cJSON_CreateNull();
}

void json_add_integer(cJSON *object, const char *key, int64_t value)
{
	cJSON_AddItemToObject(object, key, json_integer(value));
}

void json_add_unsigned(cJSON *object, const char *key, uint64_t value)
{
	cJSON_AddItemToObject(object, key, json_unsigned(value));
}

void json_add_known(cJSON *object, const char *key, int64_t value)
{
	cJSON_AddItemToObject(object, key, value < 0 ? cJSON_CreateNull() : json_integer(value));
}

void json_add_text(cJSON *object, const char *key, const char *string)
{
	cJSON_AddItemToObject(object, key, json_text(string));
}

cJSON *json_append_object(cJSON *array)
{
	cJSON *object = cJSON_CreateObject();
	cJSON_AddItemToArray(array, object);
	return object;
}

static void spell_numbers(cJSON *value)
{
	for (cJSON *item = value->child; item; item = item->next)
		spell_numbers(item);
	if (!cJSON_IsNumber(value) || !isfinite(value->valuedouble))
		return;
	char digits[NUMBER_SIZE];
	for (int count = DBL_DIG; count <= DBL_DECIMAL_DIG; count++) {
		snprintf(digits, sizeof digits, "%.*g", count, value->valuedouble);
		if (strtod(digits, NULL) == value->valuedouble)
			break;
	}
	value->type ^= cJSON_Number ^ cJSON_Raw;
	value->valuestring = copy_string(digits);
}

char *json_to_exact_text(const cJSON *value, bool is_indented)
{
	cJSON *copy = cJSON_Duplicate(value, true);
	spell_numbers(copy);
	char *text = is_indented ? cJSON_Print(copy) : cJSON_PrintUnformatted(copy);
	cJSON_Delete(copy);
	if (!text)
		die(NULL, "the result is too large for one JSON document");
	return text;
}

static void print_and_delete(FILE *to, cJSON *value, char *text)
{
	if (!text)
		die(NULL, "the result is too large for one JSON document");
	fputs(text, to);
	fputc('\n', to);
	cJSON_free(text);
	cJSON_Delete(value);
}

void json_print(FILE *to, cJSON *value)
{
	print_and_delete(to, value, cJSON_Print(value));
}

void json_print_line(FILE *to, cJSON *value)
{
	print_and_delete(to, value, cJSON_PrintUnformatted(value));
}
