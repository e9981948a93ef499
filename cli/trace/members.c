#include "cli/trace/members.h"
#include "cli/base/memory.h"

#include <errno.h>
#include <limits.h>

static void blank_between(char *at, const char *opener, const char *closer)
{
	for (bool in_string = false; *at; at++) {
		if (*at == '\\' && at[1]) {
			at++;
		} else if (*at == '"') {
			in_string = !in_string;
		} else if (!in_string && *at == *opener && at[1] == opener[1]) {
			const char *end = strstr(at + 2, closer);
			memset(at, ' ', end ? (size_t)(end - at) + strlen(closer) : 2);
			if (!end)
				return;
		}
	}
}

void metadata_blank_comments(char *text)
{
	blank_between(text, "/*", "*/");
	blank_between(text, "//", "\n");
}

cJSON *metadata_from_text(const char *text, size_t size, size_t *end)
{
	cJSON *metadata = cJSON_ParseWithLength(text, size);
	if (metadata)
		return metadata;
	char *plain = copy_bytes(text, size);
	const char *stop = plain;
	metadata_blank_comments(plain);
	metadata = cJSON_ParseWithLengthOpts(plain, size, &stop, false);
	if (end)
		*end = (size_t)(stop - plain);
	free(plain);
	return metadata;
}

cJSON *metadata_item(const cJSON *object, const char *path)
{
	size_t length = strcspn(path, ".");
	for (cJSON *item = cJSON_IsObject(object) ? object->child : NULL; item; item = item->next)
		if (strncmp(item->string, path, length) == 0 && !item->string[length])
			return path[length] ? metadata_item(item, path + length + 1) : item;
	return NULL;
}

const char *metadata_string(const cJSON *object, const char *path)
{
	return cJSON_GetStringValue(metadata_item(object, path));
}

int metadata_integer(const cJSON *object, const char *path)
{
	const cJSON *item = metadata_item(object, path);
	double value = item && cJSON_IsNumber(item) ? item->valuedouble : 0;
	return value > INT_MIN && value < INT_MAX + 1.0 ? (int)value : INT_MIN;
}

int metadata_integer_or(const cJSON *object, const char *path, int absent)
{
	const cJSON *item = metadata_item(object, path);
	return cJSON_IsNumber(item) ? item->valueint : absent;
}

bool metadata_parse_number(const char *text, int64_t *number)
{
	char *end;
	errno = 0;
	*number = text ? strtoll(text, &end, 10) : 0;
	return text && errno == 0 && end > text && !*end;
}

void metadata_set(cJSON *object, const char *path, cJSON *value)
{
	size_t length = strcspn(path, ".");
	char *key = copy_bytes(path, length);
	cJSON *old = metadata_item(object, key);
	cJSON *item = !path[length] ? value : cJSON_IsObject(old) ? old : cJSON_CreateObject();
	if (!old)
		cJSON_AddItemToObject(object, key, item);
	else if (item != old)
		cJSON_ReplaceItemInObjectCaseSensitive(object, key, item);
	free(key);
	if (path[length])
		metadata_set(item, path + length + 1, value);
}
