#include "cli/trace/models/models.h"
#include "cli/base/memory.h"

const struct model_info model_table[] = {
	{"ovni", "1.1.0", 'O', .allowed = WHILE_ALWAYS},
	{"mpi", "1.0.0", 'M', .allowed = WHILE_RUNNING},
	{"kernel", "1.0.0", 'K', .allowed = WHILE_ALWAYS},
	{"nosv", "2.7.0", 'V', .repeats = true, WHILE_ACTIVE, ON_NOSV, .body_value = 11},
	{"nanos6", "1.1.0", '6', .allowed = WHILE_ACTIVE, ON_NANOS6, .body_value = 1},
	{"nodes", "1.0.0", 'D', .allowed = WHILE_RUNNING},
	{"openmp", "1.2.1", 'P', .repeats = true, .allowed = WHILE_RUNNING},
	{"tampi", "1.0.0", 'T', .allowed = WHILE_RUNNING},
};
const size_t model_count = COUNT_OF(model_table);

#define CHANNEL(name, model, type, shown, title) {model, type, WHILE_##shown, title},
const struct channel_info channel_table[MODEL_CHANNEL_COUNT] = {
#include "cli/trace/models/channels.def"
};

#define POINT(model, category, letter, sentence) {MCV(model, category, letter), .text = (sentence)},
#define TASK(model, category, letter, on, role, sentence) \
	{MCV(model, category, letter), ROLE_##role, .channel = ON_##on, .text = (sentence)},
#define SET(model, category, letter, on, value, state, sentence) \
	{MCV(model, category, letter), ROLE_SET, 0, ON_##on, value, state, sentence},
#define HALF(model, category, own, other, role, on, value, state) \
	{MCV(model, category, own), \
	 role, \
	 MCV(model, category, other), \
	 ON_##on, \
	 value, \
	 state, \
	 state},
#define PAIR(model, category, enter, leave, ...) \
	HALF(model, category, enter, leave, ROLE_ENTER, __VA_ARGS__) \
	HALF(model, category, leave, enter, ROLE_LEAVE, __VA_ARGS__)

const struct event_info event_table[] = {
#include "cli/trace/models/core.def"
#include "cli/trace/models/mpi.def"
#include "cli/trace/models/runtimes.def"
};
const size_t event_table_size = COUNT_OF(event_table);

const struct model_info *model_find(char letter)
{
	for (size_t i = 0; i < model_count; i++)
		if (model_table[i].letter == letter)
			return &model_table[i];
	return NULL;
}

const struct model_info *model_find_name(const char *name)
{
	for (size_t i = 0; i < model_count; i++)
		if (strcmp(model_table[i].name, name) == 0)
			return &model_table[i];
	return NULL;
}

/* For each model's letter, positions in event_table plus one, by category and value. */
static uint16_t *positions[UINT8_MAX + 1];

static void index_events(void)
{
	for (size_t i = 0; i < event_table_size; i++) {
		uint32_t mcv = event_table[i].mcv;
		if (!positions[mcv & 0xff])
			positions[mcv & 0xff] = allocate_array(UINT16_MAX + 1, sizeof(uint16_t));
		positions[mcv & 0xff][mcv >> 8] = (uint16_t)(i + 1);
	}
}

const struct event_info *event_info_find(uint32_t mcv)
{
	if (!positions['O'])
		index_events();
	const uint16_t *model = positions[mcv & 0xff];
	size_t position = model ? model[mcv >> 8 & UINT16_MAX] : 0;
	return position ? &event_table[position - 1] : NULL;
}

const struct event_info *channel_default(enum channel_id channel)
{
	if (channel == ON_NOSV_PROGRESS || channel == ON_NANOS6_PROGRESS)
		return event_info_find(MCV(channel_table[channel].model, 'P', 'p'));
	return channel == ON_THREAD ? event_info_find(EVENT_RESUME) : NULL;
}

char *task_type_label(const uint8_t *payload, size_t size)
{
	const char *label = (const char *)payload + sizeof(uint32_t);
	size = strnlen(label, size - sizeof(uint32_t));
	return size ? copy_bytes(label, size)
		    : format_string("(unlabeled task type %u)", load_u32(payload));
}
