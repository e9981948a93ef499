#include "cli/validity/metadata_file.h"
#include "cli/memory.h"
#include "cli/table.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>

/* The first byte that cJSON lets pass and JSON forbids, or NULL. */
static const char *find_lenience(const char *at, const char *end)
{
	bool in_string = false;
	for (char before = ' '; at < end; before = *at++) {
		if ((unsigned char)*at < ' ' && (in_string || !isspace((unsigned char)*at)))
			return at;
		if (*at == '"')
			in_string = !in_string;
		else if (in_string && *at == '\\')
			at++;
		else if (!in_string && *at == '0' && isdigit((unsigned char)at[1]) &&
			 strchr(" \t\r\n:,[", before))
			return at;
	}
	return NULL;
}

/* cJSON has bounded the depth. */
static const char *find_repeated_key(const cJSON *parent)
{
	struct table keys = {0};
	const char *found = NULL;
	for (const cJSON *item = parent->child; item && !found; item = item->next) {
		size_t count = keys.count;
		if (item->string)
			table_slot_bytes(&keys, item->string, strlen(item->string));
		found = item->string && keys.count == count ? item->string
							    : find_repeated_key(item);
	}
	table_clear(&keys, NULL);
	return found;
}

cJSON *metadata_parse(const char *text, size_t size, struct fault *fault, int64_t *offset)
{
	const char *end = text;
	cJSON *metadata = cJSON_ParseWithLengthOpts(text, size + 1, &end, false);
	const char *bad = metadata ? find_lenience(text, end) : end;
	const char *key = bad || !metadata ? NULL : find_repeated_key(metadata);
	*offset = bad ? bad - text : -1;
	if (bad)
		refuse(fault, RULE_JSON, size ? "not valid JSON" : "the file is empty");
	else if (key)
		refuse(fault, RULE_JSON, "the key '%s' appears twice", key);
	else if (!cJSON_IsObject(metadata))
		refuse(fault, RULE_JSON, "not a JSON object");
	else
		return metadata;
	cJSON_Delete(metadata);
	return NULL;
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

bool metadata_key_number(const cJSON *item, int64_t *number)
{
	char *end;
	errno = 0;
	*number = strtoll(item->string, &end, 10);
	return errno == 0 && end > item->string && !*end;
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
