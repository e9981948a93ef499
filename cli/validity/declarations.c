/* What one stream declares for the whole trace: models, mark types and counters. */
#include "cli/base/memory.h"
#include "cli/trace/models/models.h"
#include "cli/validity/metadata_file.h"
#include "cli/validity/system.h"

#include <inttypes.h>
#include <stdio.h>

enum { VERSION_LENGTH_LIMIT = 63, COUNTER_LIMIT = 100 };

enum agreement { AGREE_TITLE, AGREE_LABEL, AGREE_LOW_BITS, AGREE_COUNTER };

/* Returns the other text if an earlier stream gave one under the same key. */
static const char *disagreement(struct system *system, enum agreement kind, int64_t type,
				int64_t value, const char *text)
{
	int64_t key[] = {kind, type, value};
	void **slot = table_slot_bytes(&system->agreed, key, sizeof key);
	if (!*slot)
		*slot = copy_string(text);
	return strcmp(*slot, text) == 0 ? NULL : *slot;
}

/* MAJOR.MINOR.PATCH, and anything after a further dot or a dash. */
static bool parse_version(const char *text, long parts[3])
{
	if (strlen(text) > VERSION_LENGTH_LIMIT)
		return false;
	for (int i = 0; i < 3; i++) {
		const char *separators = i < 2 ? "." : ".-";
		char *end;
		text += strspn(text, separators);
		parts[i] = strtol(text, &end, 10);
		if (end == text || parts[i] < 0 || !strchr(separators, *end))
			return false;
		text = end;
	}
	return true;
}

static bool add_models(struct system *system, const cJSON *require, struct fault *fault)
{
	if (!cJSON_IsObject(require))
		return refuse(fault, RULE_METADATA, "ovni.require is missing or not an object");
	for (const cJSON *item = require->child; item; item = item->next) {
		const struct model_info *model = model_find_name(item->string);
		long wanted[3], known[3];
		if (!model || !cJSON_IsString(item))
			continue;
		if (!parse_version(item->valuestring, wanted) ||
		    !parse_version(model->version, known) || wanted[0] != known[0] ||
		    wanted[1] > known[1])
			return refuse(fault, RULE_MODEL,
				      "requires %s version '%s', which %s does not satisfy",
				      model->name, item->valuestring, model->version);
		system->declarations.models[(uint8_t)model->letter] = true;
	}
	return true;
}

static bool add_label(struct system *system, int type, const cJSON *label, struct fault *fault)
{
	int64_t value;
	const char *text = cJSON_GetStringValue(label);
	if (!metadata_parse_number(label->string, &value) || !text || strlen(text) > LABEL_LIMIT)
		return refuse(fault, RULE_MARK_TYPE,
			      "label '%s' of mark type %d must give a number a text of at most %d "
			      "bytes",
			      label->string, type, LABEL_LIMIT);
	size_t count = system->agreed.count;
	const char *other = disagreement(system, AGREE_LABEL, type, value, text);
	if (other)
		return refuse(fault, RULE_MARK_TYPE,
			      "value %" PRId64 " of mark type %d has two labels: '%s' and '%s'",
			      value, type, other, text);
	if (system->agreed.count == count)
		return true;
	/* Paraver's labels are kept by 32-bit value. */
	char number[24];
	snprintf(number, sizeof number, "%" PRId64, value);
	other = disagreement(system, AGREE_LOW_BITS, type, (uint32_t)value, number);
	return !other || refuse(fault, RULE_MARK_TYPE,
				"the labelled values %s and %s of mark type %d have the same low "
				"32 bits",
				other, number, type);
}

static bool add_mark_type(struct system *system, const cJSON *mark, struct fault *fault)
{
	int64_t number;
	if (!metadata_parse_number(mark->string, &number) || number < 0 ||
	    number >= MARK_TYPE_LIMIT)
		return refuse(fault, RULE_MARK_TYPE, "mark type '%s' is not in 0 to 99",
			      mark->string);
	int type = (int)number;
	const char *title = metadata_string(mark, "title");
	if (!title || strlen(title) > LABEL_LIMIT)
		return refuse(fault, RULE_MARK_TYPE,
			      "mark type %d needs a title of at most %d bytes", type, LABEL_LIMIT);
	const char *other = disagreement(system, AGREE_TITLE, type, 0, title);
	if (other)
		return refuse(fault, RULE_MARK_TYPE, "mark type %d has two titles: '%s' and '%s'",
			      type, other, title);

	const char *channel = metadata_string(mark, "chan_type");
	bool is_stack = channel && strcmp(channel, "stack") == 0;
	if (!is_stack && !(channel && strcmp(channel, "single") == 0))
		return refuse(fault, RULE_MARK_TYPE,
			      "the chan_type of mark type %d must be 'single' or 'stack'", type);
	enum mark_kind *kind = &system->declarations.marks[type];
	if (*kind == (is_stack ? MARK_SINGLE : MARK_STACK))
		return refuse(fault, RULE_MARK_TYPE, "mark type %d is both single and stack", type);
	*kind = is_stack ? MARK_STACK : MARK_SINGLE;

	const cJSON *labels = metadata_item(mark, "labels");
	if (labels && !cJSON_IsObject(labels))
		return refuse(fault, RULE_MARK_TYPE, "the labels of mark type %d are not an object",
			      type);
	for (const cJSON *label = labels ? labels->child : NULL; label; label = label->next)
		if (!add_label(system, type, label, fault))
			return false;
	return true;
}

static bool add_counters(struct system *system, const cJSON *counters, struct fault *fault)
{
	if (!cJSON_IsObject(counters) || !counters->child)
		return true;
	size_t *count = &system->declarations.counter_count, own = cJSON_GetArraySize(counters);
	if (*count && *count != own)
		return refuse(fault, RULE_METADATA,
			      "nosv.hwc has %zu counters, but %zu in another stream", own, *count);
	*count = own;
	for (const cJSON *counter = counters->child; counter; counter = counter->next) {
		int64_t index;
		const char *name = metadata_string(counter, "name");
		if (!metadata_parse_number(counter->string, &index) || (uint64_t)index >= own ||
		    index >= COUNTER_LIMIT || !name ||
		    disagreement(system, AGREE_COUNTER, index, 0, name))
			return refuse(fault, RULE_METADATA,
				      "counter '%s' of nosv.hwc needs an index below %zu, and one "
				      "name in all streams",
				      counter->string, own);
	}
	return true;
}

bool system_add_declarations(struct system *system, const cJSON *metadata, struct fault *fault)
{
	if (!add_models(system, metadata_item(metadata, "ovni.require"), fault))
		return false;
	const cJSON *marks = metadata_item(metadata, "ovni.mark");
	for (const cJSON *mark = cJSON_IsObject(marks) ? marks->child : NULL; mark;
	     mark = mark->next)
		if (!add_mark_type(system, mark, fault))
			return false;
	return add_counters(system, metadata_item(metadata, "nosv.hwc"), fault);
}
