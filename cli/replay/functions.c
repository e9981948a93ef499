#include "cli/replay/functions.h"

#include "cli/base/buffer.h"
#include "cli/base/table.h"
#include "cli/replay/symbols/binary.h"
#include "writer/secrets/secret_words.h"

#include <ctype.h>

/* "pg", "uv", "LW" and "ngx" only tell whose function it is. */
enum { PREFIX_LIMIT = 3 };

static struct function *find_function(const struct place *place)
{
	static struct table functions;
	const char *name = place->symbol ?: place->unnamed_function ?: place->text;
	/* Line tables give some of a function's instructions to other files, so only a
	 * script's functions are told apart by theirs. */
	const char *home = place->module ? place->module->path : place->source ?: "";
	struct buffer key = {0};
	buffer_add(&key, name, strlen(name) + 1);
	buffer_add_string(&key, home);
	struct function *function =
		table_object_bytes(&functions, key.bytes, key.size, sizeof *function);
	free(key.bytes);
	if (!function->name) {
		const char *kept = table_last_key(&functions);
		*function = (struct function){functions.count - 1,
					      kept,
					      place->module ? kept + strlen(kept) + 1 : NULL,
					      place->source,
					      place->symbol != NULL,
					      place->is_system};
	}
	return function;
}

const struct function *function_of(const struct place *place)
{
	static struct table by_place;
	void **slot = table_slot(&by_place, (uintptr_t)place);
	if (!*slot)
		*slot = find_function(place);
	return *slot;
}

size_t sample_stack(const struct site *site, const struct place *places[STACK_PLACE_LIMIT])
{
	static const struct place unknown = {.text = "[unknown]", .is_system = true};
	static const struct place tracer = {site_in_tracer, .text = site_in_tracer,
					    .is_system = true};
	size_t count = site_short_stack(site, places);
	if (count && site->call != site_in_tracer)
		return count;
	count = MIN(count, STACK_PLACE_LIMIT - 1);
	memmove(places + 1, places, count * sizeof(const struct place *));
	places[0] = site->call == site_in_tracer ? &tracer : &unknown;
	return count + 1;
}

size_t sample_frame(const struct place *const places[], size_t count)
{
	size_t self = 0;
	while (self + 1 < count && places[self]->inlined_into)
		self++;
	return self;
}

const struct place *sample_line(const struct place *const places[], size_t count)
{
	for (size_t i = 0; i < count && places[0]->symbol != site_in_tracer; i++)
		if (!places[i]->is_system)
			return places[i]->source ? places[i] : NULL;
	return NULL;
}

/* Of the first word in snake_case or CamelCase; "PGSemaphore" has two. */
static size_t word_length(const char *name)
{
	size_t length = 1;
	if (isupper((unsigned char)name[0]) && isupper((unsigned char)name[1]))
		while (isupper((unsigned char)name[length]) &&
		       !islower((unsigned char)name[length + 1]))
			length++;
	else
		while (islower((unsigned char)name[length]))
			length++;
	return length;
}

/* Whether every word of the name is one of waiting itself, and none says what for. */
static bool only_says_wait(const char *name)
{
	static const char verbs[] = "wait timedwait poll epoll select sleep usleep msleep "
				    "nanosleep park lock acquire futex";
	static const char means[] = "event events set latch cond condition variable condvar mutex "
				    "sem sema semaphore timed timeout interruptible block or "
				    "socket io thread platform monitor parker internal impl slow "
				    "without safepoint check operator";
	bool waits = false;
	for (size_t index = 0, length; *name && *name != '<' && *name != '.'; name += length) {
		length = 1;
		if (!isalpha((unsigned char)*name))
			continue;
		length = word_length(name);
		struct slice word = {name, name + length};
		bool is_verb = slice_is_among(word, verbs);
		if (!is_verb && !slice_is_among(word, means) && (index || length > PREFIX_LIMIT))
			return false;
		waits |= is_verb;
		index++;
	}
	return waits;
}

static bool is_in_runtime(const struct place *place)
{
	return place->module && binary_is_runtime(place->module->path);
}

/* The higher, the more a frame tells. */
static int meaning_of(const struct place *place)
{
	enum { RUNTIME, UNNAMED_LIBRARY, UNNAMED, LIBRARY_WRAPPER, LIBRARY, WRAPPER, OWN };
	if (is_in_runtime(place) || (place->symbol && strcmp(place->symbol, "_start") == 0))
		return RUNTIME;
	if (!place->symbol)
		return place->is_system ? UNNAMED_LIBRARY : UNNAMED;
	if (only_says_wait(place->symbol))
		return place->is_system ? LIBRARY_WRAPPER : WRAPPER;
	return place->is_system ? LIBRARY : OWN;
}

size_t wait_frame(const struct place *const places[], size_t count)
{
	/* Where a thread starts says less than any wrapper of the user's that it calls. */
	size_t own_count = count, best = 0;
	while (own_count && places[own_count - 1]->is_system)
		own_count--;
	for (size_t i = 1; i < count; i++) {
		bool is_start = i + 1 == own_count && !places[best]->is_system;
		if (!is_start && meaning_of(places[i]) > meaning_of(places[best]))
			best = i;
	}
	return best;
}

const struct place *wait_place(const struct site *site)
{
	const struct place *places[STACK_PLACE_LIMIT];
	size_t count = site_short_stack(site, places);
	return count ? places[wait_frame(places, count)] : NULL;
}
