#include "cli/formats/html/texts.h"
#include "cli/base/escape.h"
#include "cli/replay/functions.h"

#define ELLIPSIS "\xe2\x80\xa6"

/* They stand for what finds no room. */
enum { CUT_TEXT = 1, CUT_FRAME = 0 };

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

/* Ask only when something new needs room. */
static bool is_full(struct texts *texts)
{
	bool is_full = texts_size(texts) > texts->size_limit;
	texts->cut_count += is_full;
	return is_full;
}

size_t texts_add_shown(struct texts *texts, const char *shown)
{
	uintptr_t known = (uintptr_t)table_get_bytes(&texts->strings, shown, strlen(shown));
	if (known)
		return known - 1;
	if (is_full(texts))
		return CUT_TEXT;
	size_t index = table_id_bytes(&texts->strings, shown, strlen(shown), NULL) - 1;
	texts->string_size += sizeof "\"\"," - 1;
	for (; *shown; shown++)
		texts->string_size += size_in_page(*shown);
	return index;
}

size_t texts_add(struct texts *texts, const char *string, size_t size_limit)
{
	char *shown = shown_text(string ?: "", size_limit);
	size_t index = texts_add_shown(texts, shown);
	free(shown);
	return index;
}

/* Frames with equal texts are one, as they are in the many runs of one program. */
static size_t add_frame(struct texts *texts, const char *text, const char *function, bool is_system)
{
	size_t frame[] = {texts_add(texts, text, NAME_SIZE_LIMIT),
			  texts_add(texts, function, NAME_SIZE_LIMIT), is_system};
	void **slot = table_slot_bytes(&texts->frame_indexes, frame, sizeof frame);
	if (!*slot) {
		*slot = (void *)++texts->frames.count;
		for (size_t i = 0; i < COUNT_OF(frame); i++)
			digits_add(&texts->frames, frame[i]);
	}
	return (uintptr_t)*slot - 1;
}

static size_t frame_of(struct texts *texts, const struct place *place)
{
	uintptr_t known = (uintptr_t)table_get(&texts->place_frames, (uintptr_t)place);
	if (known)
		return known - 1;
	if (is_full(texts))
		return CUT_FRAME;
	size_t frame = add_frame(texts, place->text, function_of(place)->name, place->is_system);
	*table_slot(&texts->place_frames, (uintptr_t)place) = (void *)(frame + 1);
	return frame;
}

static uint64_t stack_key(size_t below, size_t frame)
{
	return (uint64_t)below << 32 | frame;
}

static size_t push_frame(struct texts *texts, size_t below, size_t frame)
{
	void **slot = table_slot(&texts->stack_indexes, stack_key(below, frame));
	if (!*slot) {
		*slot = (void *)++texts->stacks.count;
		digits_add(&texts->stacks, texts->stacks.count - below);
		digits_add(&texts->stacks, frame);
	}
	return (uintptr_t)*slot;
}

static size_t add_places(struct texts *texts, const struct place *const places[], size_t count)
{
	size_t stack = 0;
	while (count--) {
		size_t frame = frame_of(texts, places[count]);
		if (frame == CUT_FRAME ||
		    (!table_get(&texts->stack_indexes, stack_key(stack, frame)) && is_full(texts)))
			return push_frame(texts, stack, CUT_FRAME);
		stack = push_frame(texts, stack, frame);
	}
	return stack;
}

size_t texts_add_stack(struct texts *texts, const struct site *site)
{
	if (!site->image || (!site->stack && !site->address))
		return 0;
	const struct place *places[STACK_PLACE_LIMIT];
	return add_places(texts, places, site_stack(site, places));
}

size_t texts_add_sample(struct texts *texts, const struct site *site)
{
	const struct place *places[STACK_PLACE_LIMIT];
	return add_places(texts, places, sample_stack(site, places));
}

void texts_start(struct texts *texts)
{
	*texts = (struct texts){.size_limit = SIZE_MAX};
	texts_add_shown(texts, "");
	texts_add_shown(texts, ELLIPSIS);
	add_frame(texts, ELLIPSIS, ELLIPSIS, true);
}

void texts_free(struct texts *texts)
{
	table_clear(&texts->strings, NULL);
	table_clear(&texts->frame_indexes, NULL);
	table_clear(&texts->stack_indexes, NULL);
	table_clear(&texts->place_frames, NULL);
	free(texts->frames.text.bytes);
	free(texts->stacks.text.bytes);
}

cJSON *texts_json(const struct texts *texts)
{
	cJSON *array = cJSON_CreateArray();
	TABLE_FOR_EACH (entry, &texts->strings)
		cJSON_AddItemToArray(array, cJSON_CreateStringReference(entry->key));
	return array;
}
