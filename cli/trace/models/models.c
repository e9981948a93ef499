#include "cli/trace/models/models.h"
#include "cli/base/memory.h"

const struct model_info model_table[] = {
	{'O', "ovni", "1.1.0"},	  {'M', "mpi", "1.0.0"},    {'K', "kernel", "1.0.0"},
	{'V', "nosv", "2.7.0"},	  {'6', "nanos6", "1.1.0"}, {'D', "nodes", "1.0.0"},
	{'P', "openmp", "1.2.1"}, {'T', "tampi", "1.0.0"},
};
const size_t model_count = COUNT_OF(model_table);

#define POINT(model, category, value, text) {MCV(model, category, value), ROLE_POINT, 0, 0, text},
#define PAIR_ON(stack, model, category, enter, leave, text) \
	{MCV(model, category, enter), ROLE_ENTER, MCV(model, category, leave), stack, text}, \
		{MCV(model, category, leave), ROLE_LEAVE, MCV(model, category, enter), stack, \
		 text},
#define PAIR(...) PAIR_ON(1, __VA_ARGS__)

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
