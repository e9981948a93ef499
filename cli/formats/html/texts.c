#include "cli/formats/html/texts.h"
#include "cli/base/escape.h"

#define ELLIPSIS "\xe2\x80\xa6"

enum { FRAME_LIMIT = 256 };

/* Once JSON has escaped it, and html.c what could end the element. */
static size_t size_in_page(char byte)
{
	return byte == '<' ? sizeof "\\u003c" - 1 : strchr("\"\\\n\t", byte) ? 2 : 1;
}

char *shown_text(const char *string, size_t size_limit)
{
	char *shown = escape_text(string);
	size_t length = 0;
	for (size_t size = 0; shown[length] && size < size_limit; length++)
		size += size_in_page(shown[length]);
	while ((shown[length] & 0xc0) == 0x80)
		length++;
	if (!shown[length])
		return shown;
	char *cut = format_string("%.*s" ELLIPSIS, (int)length, shown);
	free(shown);
	return cut;
}

size_t texts_add_shown(struct texts *texts, const char *shown)
{
	uintptr_t known = (uintptr_t)table_get_bytes(&texts->strings, shown, strlen(shown));
	if (known)
		return known - 1;
	if (texts_size(texts) > texts->size_limit) {
		texts->is_cut = true;
		return 1;
	}
	void **slot = table_slot_bytes(&texts->strings, shown, strlen(shown));
	*slot = (void *)texts->strings.count;
	texts->string_size += sizeof "\"\"," - 1;
	for (; *shown; shown++)
		texts->string_size += size_in_page(*shown);
	return texts->strings.count - 1;
}

size_t texts_add(struct texts *texts, const char *string, size_t size_limit)
{
	char *shown = shown_text(string ?: "", size_limit);
	size_t index = texts_add_shown(texts, shown);
	free(shown);
	return index;
}

/* Stacks with equal lines are one, as they are in the many runs of one program. */
static size_t add_frames(struct texts *texts, const size_t *frames, size_t count)
{
	void **slot = table_slot_bytes(&texts->stack_indexes, frames, count * sizeof *frames);
	if (!*slot) {
		*slot = (void *)++texts->stacks.count;
		digits_add(&texts->stacks, count);
		for (size_t i = 0; i < count; i++)
			digits_add(&texts->stacks, frames[i]);
	}
	return (uintptr_t)*slot - 1;
}

size_t texts_add_stack(struct texts *texts, const struct site *site)
{
	const struct stack *stack = site->stack;
	if (!site->image || (!stack && !site->address))
		return 0;
	if (texts_size(texts) > texts->size_limit) {
		texts->is_cut = true;
		return 0;
	}
	const struct place *places[STACK_PLACE_LIMIT];
	size_t frames[FRAME_LIMIT], count = 0, place_count = site_stack(site, places);
	for (; count < place_count && count < FRAME_LIMIT; count++)
		frames[count] = 2 * texts_add(texts, places[count]->text, NAME_SIZE_LIMIT) +
				places[count]->is_system;
	return add_frames(texts, frames, count);
}

void texts_start(struct texts *texts)
{
	*texts = (struct texts){.size_limit = SIZE_MAX};
	texts_add_shown(texts, "");
	texts_add_shown(texts, ELLIPSIS);
	add_frames(texts, &(size_t){0}, 0);
}

void texts_free(struct texts *texts)
{
	table_clear(&texts->strings, NULL);
	table_clear(&texts->stack_indexes, NULL);
	free(texts->stacks.text.bytes);
}

cJSON *texts_json(const struct texts *texts)
{
	cJSON *array = cJSON_CreateArray();
	TABLE_FOR_EACH (entry, &texts->strings)
		cJSON_AddItemToArray(array, cJSON_CreateStringReference(entry->key));
	return array;
}
