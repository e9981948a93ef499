#include "cli/replay/symbols/stored.h"

#include "cli/base/input.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"

#include <errno.h>
#include <limits.h>

static const char *const kind_keys[ADDRESS_KIND_COUNT] = {
	[RETURN_ADDRESS] = "returns", [FUNCTION_ADDRESS] = "functions", [DATA_ADDRESS] = "data"};

/* Byte for byte, unlike json_add_text(): the copy must read as the original does. */
static void add_string(cJSON *object, const char *key, const char *string)
{
	if (string)
		cJSON_AddStringToObject(object, key, string);
}

static void add_description(cJSON *object, const struct description *description)
{
	add_string(object, "symbol", description->symbol);
	cJSON_AddItemToObject(object, "symbol_start", json_address(description->symbol_start));
	cJSON *lines = cJSON_AddArrayToObject(object, "lines");
	for (size_t i = 0; i < description->line_count; i++) {
		cJSON *line = json_append_object(lines);
		add_string(line, "function", description->lines[i].function);
		add_string(line, "file", description->lines[i].source);
		json_add_integer(line, "line", description->lines[i].line);
	}
	cJSON *chains = cJSON_AddArrayToObject(object, "tail_calls");
	for (size_t i = 0; i < description->chain_count; i++) {
		const struct tail_chain *chain = &description->chains[i];
		cJSON *item = json_append_object(chains),
		      *jumps = cJSON_AddArrayToObject(item, "jumps");
		add_string(item, "target", chain->target);
		cJSON_AddBoolToObject(item, "leaves_module", chain->leaves_module);
		for (size_t j = 0; j < chain->jump_count; j++)
			cJSON_AddItemToArray(jumps, json_address(chain->jumps[j]));
	}
}

cJSON *stored_to_json(const struct descriptions *descriptions, const struct module *module)
{
	cJSON *root = cJSON_CreateObject();
	size_t count = 0;
	json_add_text(root, "path", module->path);
	for (size_t kind = 0; kind < ADDRESS_KIND_COUNT; kind++) {
		cJSON *list = cJSON_AddArrayToObject(root, kind_keys[kind]);
		TABLE_FOR_EACH (entry, &descriptions->of[kind]) {
			cJSON *object = json_append_object(list);
			cJSON_AddItemToObject(object, "address", json_address(entry->number));
			add_description(object, entry->value);
			count++;
		}
	}
	if (count)
		return root;
	cJSON_Delete(root);
	return NULL;
}

static const cJSON *member(const cJSON *object, const char *key)
{
	return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const char *read_string(const cJSON *object, const char *key)
{
	const char *string = cJSON_GetStringValue(member(object, key));
	return string ? copy_string(string) : NULL;
}

static uint64_t read_address(const cJSON *item)
{
	return cJSON_IsString(item) ? strtoull(item->valuestring, NULL, 16) : 0;
}

static void read_chain(struct description *description, const cJSON *object)
{
	struct tail_chain chain = {read_string(object, "target"),
				   .leaves_module = cJSON_IsTrue(member(object, "leaves_module"))};
	const cJSON *jump;
	cJSON_ArrayForEach(jump, member(object, "jumps")) if (chain.jump_count < TAIL_DEPTH_LIMIT)
		chain.jumps[chain.jump_count++] = read_address(jump);
	if (chain.jump_count)
		ARRAY_APPEND(description->chains, description->chain_count, chain);
}

static void read_description(struct description *description, const cJSON *object)
{
	*description =
		(struct description){read_string(object, "symbol"),
				     .symbol_start = read_address(member(object, "symbol_start"))};
	const cJSON *item;
	cJSON_ArrayForEach(item, member(object, "lines"))
	{
		const cJSON *number = member(item, "line");
		ARRAY_APPEND(description->lines, description->line_count,
			     (struct source_line){read_string(item, "function"),
						  read_string(item, "file"),
						  cJSON_IsNumber(number) ? number->valueint : 0});
	}
	cJSON_ArrayForEach(item, member(object, "tail_calls")) read_chain(description, item);
}

void stored_read(struct descriptions *descriptions, const char *path)
{
	char *text = NULL;
	size_t size;
	int result = input_read(path, INT_MAX, &text, &size);
	cJSON *root = result < 0 ? NULL : cJSON_ParseWithLength(text, size);
	if (result != -ENOENT && !cJSON_IsObject(root))
		warning(path, "%s; the names that it stores are not used",
			result < 0 ? strerror(-result) : "is no JSON object");
	for (size_t kind = 0; kind < ADDRESS_KIND_COUNT; kind++) {
		const cJSON *object;
		cJSON_ArrayForEach(object, member(root, kind_keys[kind]))
		{
			struct description *description = table_object(
				&descriptions->of[kind], read_address(member(object, "address")),
				sizeof *description);
			/* Another trace may have known more. */
			if (!description->line_count)
				read_description(description, object);
		}
	}
	cJSON_Delete(root);
	free(text);
}
