#include "preload/core/secrets.h"

#include "base/letters.h"
#include "preload/base/credentials.h"
#include "preload/base/environment.h"
#include "preload/core/guard.h"

#pragma GCC poison malloc free printf

enum {
	VALUE_LIMIT = 512,
	/* Anything shorter would hide ordinary words. */
	LEAST_VALUE_SIZE = 4,
};

/* A longer value is known by its start and its size. */
static struct value {
	/* Stored last, so that a value is seen whole or not at all. */
	_Atomic uint16_t size;
	/* It is found inside other words, and in paths too. */
	bool is_random, is_certain;
	char start[60];
} values[VALUE_LIMIT];
static atomic_uint value_count;

static unsigned known_count(void)
{
	unsigned count = value_count;
	return count < VALUE_LIMIT ? count : VALUE_LIMIT;
}

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

static void learn(struct slice text, enum secrecy secrecy)
{
	size_t size = text.end - text.start, stored = least(size, sizeof values->start);
	if (size < LEAST_VALUE_SIZE || value_is_ordinary(text))
		return;
	for (unsigned i = 0; i < known_count(); i++)
		if (values[i].size == size && !memcmp(values[i].start, text.start, stored))
			return;
	unsigned index = value_count++;
	if (index >= VALUE_LIMIT)
		return;
	values[index].is_random = value_looks_random(text);
	values[index].is_certain = secrecy == SECRECY_CERTAIN;
	memcpy(values[index].start, text.start, stored);
	values[index].size = (uint16_t)size;
}

/* The first `stop` or NUL, within TEXT_LIMIT and the memory that can be read. */
static const char *find_readable(const char *at, char stop, struct readable *memory)
{
	for (const char *end = at + TEXT_LIMIT; at < end; at++)
		if (memory && !guard_can_read_byte(memory, at))
			return NULL;
		else if (!*at || *at == stop)
			break;
	return at;
}

void secrets_learn(char *const *environment)
{
	if (settings.keeps_secrets)
		return;
	/* libc trusts its own. */
	bool is_trusted = environment == environment_entries();
	struct readable vector = {0}, texts = {0}, *memory = is_trusted ? NULL : &texts;
	for (; environment && (is_trusted || guard_can_read_byte(&vector, environment)) &&
	       *environment;
	     environment++) {
		struct slice name = {*environment, find_readable(*environment, '=', memory)};
		enum secrecy secrecy = name.end && *name.end ? name_secrecy(name) : SECRECY_NONE;
		if (!secrecy || slice_is_among(name, "pwd ovni*"))
			continue;
		struct slice value = {name.end + 1, find_readable(name.end + 1, '\0', memory)};
		/* A shell drops the newline that a secret was pasted with. */
		while (value.end > value.start && letter_is_space(value.end[-1]))
			value.end--;
		if (value.end)
			learn(value, secrecy);
	}
}

static bool is_in_word(struct slice text, const char *at)
{
	return at >= text.start && at < text.end &&
	       (letter_is_alphabetic(*at) || letter_is_digit(*at) || *at == '/');
}

static void find_value(struct masked_text *masked, const struct value *value)
{
	struct slice text = masked->text;
	size_t size = value->size;
	for (const char *at = text.start; at + LEAST_VALUE_SIZE <= text.end; at++) {
		if (*at != *value->start)
			continue;
		size_t compared = least(least(size, sizeof value->start), text.end - at);
		if ((at + size > text.end && !masked->is_cut) ||
		    memcmp(at, value->start, compared) != 0)
			continue;
		/* A plain word may be a part of others, or the name of the program. */
		if (value->is_random ||
		    (at > text.start && !is_in_word(text, at - 1) && !is_in_word(text, at + size)))
			masked_text_hide(masked, (struct slice){at, at + size});
	}
}

static bool is_command(enum field tag)
{
	return tag == FIELD_ARGUMENTS || tag == FIELD_COMMAND;
}

static bool is_name(enum field tag)
{
	return tag == FIELD_PATH || tag == FIELD_TO_PATH || tag == FIELD_CWD || tag == FIELD_NAME;
}

static bool has_colon(struct slice text)
{
	while (text.start < text.end && *text.start != ':')
		text.start++;
	return text.start < text.end;
}

/* Returns the size of the field's masked text, or 0 if it has no secret. `to` may be NULL. */
static __attribute__((noinline)) size_t mask(enum field tag, struct slice text, char *to)
{
	struct masked_text masked = {.text = text};
	masked.is_cut = tag == FIELD_ARGUMENTS ? text.end > text.start && text.end[-1]
					       : text.end - text.start == TEXT_LIMIT;
	credentials_find_in_urls(&masked);
	if (is_command(tag))
		credentials_find_in_command(&masked, tag == FIELD_COMMAND);
	for (unsigned i = 0; i < known_count(); i++)
		if (values[i].size &&
		    (is_command(tag) || (values[i].is_random && values[i].is_certain)))
			find_value(&masked, &values[i]);
	if (!masked.has_secret)
		return 0;
	return to ? masked_text_write(&masked, to) : (size_t)(text.end - text.start);
}

static size_t mask_field(const struct field_list *fields, unsigned index, char *to)
{
	enum field tag = field_list_tag(fields, index);
	if (!is_command(tag) && !is_name(tag))
		return 0;
	const char *start = (const char *)fields->numbers[index];
	struct slice text = {start, start + fields->text_sizes[index]};
	return is_command(tag) || value_count || has_colon(text) ? mask(tag, text, to) : 0;
}

size_t secrets_room(struct field_list *fields)
{
	size_t room = 0;
	bool has_secret = false;
	for (unsigned i = 0; i < fields->count && !settings.keeps_secrets; i++) {
		enum field tag = field_list_tag(fields, i);
		if (!is_command(tag) && !is_name(tag))
			continue;
		/* The program may have set a variable for this very command. */
		if (tag == FIELD_COMMAND)
			secrets_learn(environment_entries());
		/* Another thread may change a text or learn a secret, so each gets a fixed size and
		 * its room. */
		if (fields->text_sizes[i] == UP_TO_NUL)
			fields->text_sizes[i] =
				(uint16_t)strnlen((const char *)fields->numbers[i], TEXT_LIMIT);
		room += fields->text_sizes[i];
		has_secret |= mask_field(fields, i, NULL);
	}
	return has_secret ? room : 0;
}

void secrets_hide(struct field_list *fields, char *room)
{
	for (unsigned i = 0; i < fields->count; i++) {
		size_t size = mask_field(fields, i, room);
		if (!size)
			continue;
		fields->numbers[i] = (intptr_t)room;
		fields->text_sizes[i] = (uint16_t)size;
		room += size;
	}
}
