#include "cli/validity/metadata_file.h"
#include "cli/base/memory.h"
#include "cli/base/table.h"

#include <ctype.h>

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
