#include "cli/analysis/heap_sites.h"

#include "base/prefix.h"
#include "cli/base/memory.h"
#include "cli/replay/functions.h"

/* strdup, operator new and std::vector allocate for their callers. */
static bool is_of_language(const struct place *place)
{
	const char *module = place->module ? basename(place->module->path) : "";
	const char *symbol = place->symbol ?: "";
	return starts_with(module, "libc.so") || starts_with(module, "libstdc++") ||
	       starts_with(module, "libc++") || starts_with(symbol, "operator new") ||
	       starts_with(symbol, "std::") || starts_with(symbol, "__gnu_cxx::") ||
	       starts_with(symbol, "alloc::") || starts_with(symbol, "__rust_") ||
	       starts_with(symbol, "__rdl_");
}

size_t heap_stack(const struct site *site, const struct place *places[STACK_PLACE_LIMIT])
{
	size_t count = site_short_stack(site, places), first = 0;
	while (first < count && is_of_language(places[first]))
		first++;
	first = first < count ? first : 0;
	memmove(places, places + first, (count - first) * sizeof(const struct place *));
	return count - first;
}

/* The first frame that is not merely a program's own malloc; `count` is not 0. Without names,
 * the first may be that too. */
static const struct place *find_purpose(const struct place *const places[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (places[i]->symbol && !strcasestr(places[i]->symbol, "alloc") &&
		    (!i || !is_of_language(places[i])))
			return places[i];
	return places[count > 1 && !places[0]->symbol && !is_of_language(places[1])];
}

static const struct place *find_users_line(const struct place *const places[], size_t count)
{
	/* An interpreter may be a program, and so not the system's. */
	for (size_t i = 0; i < count; i++)
		if (places[i]->is_script && !places[i]->is_system)
			return places[i];
	for (size_t i = 0; i < count; i++)
		if (!places[i]->is_system && (places[i]->source || places[i]->symbol))
			return places[i];
	return places[0];
}

/* A row shows the stack that holds the most `bytes`. */
static struct heap_site *site_for(struct table *joined, const struct site *site, int64_t bytes)
{
	const struct place *places[STACK_PLACE_LIMIT];
	size_t count = heap_stack(site, places);
	const struct place *line = count ? find_users_line(places, count) : NULL;
	/* As the label tells them apart. One line may have many calls, as in an unrolled loop. */
	uintptr_t key[5] = {0};
	if (count) {
		const struct place *purpose = find_purpose(places, count);
		key[0] = (uintptr_t)function_of(places[0]);
		key[1] = (uintptr_t)function_of(line);
		key[2] = line->is_system ? 0 : (uintptr_t)line->line ?: (uintptr_t)line;
		key[3] = (uintptr_t)function_of(purpose);
		key[4] = purpose->is_system ? 0 : (uintptr_t)purpose->line;
	}
	struct heap_site *found = table_object_bytes(joined, key, sizeof key, sizeof *found);
	if (!found->site || bytes > found->site_bytes) {
		found->site = site;
		found->site_bytes = bytes;
		found->caller = count ? places[0] : NULL;
		found->place = line;
	}
	return found;
}

void heap_sites_add(struct heap_sites *sites, const struct heap *heap, int64_t since_ns)
{
	struct table joined = {0};
	TABLE_FOR_EACH (entry, &heap->holdings) {
		const struct holding *holding = entry->value;
		int64_t at_peak = holding_bytes(heap, holding, HEAP_AT_PEAK);
		int64_t at_end = holding_bytes(heap, holding, HEAP_AT_END);
		if (!at_peak && !at_end)
			continue;
		struct heap_site *site = site_for(&joined, &holding->site, at_peak + at_end);
		site->heap = heap;
		site->bytes[HEAP_AT_PEAK] += at_peak;
		site->bytes[HEAP_AT_END] += at_end;
		site->grown_bytes += holding_grown_bytes(heap, holding, since_ns);
	}
	TABLE_FOR_EACH (entry, &joined)
		ARRAY_APPEND(sites->items, sites->count, *(struct heap_site *)entry->value);
	table_clear(&joined, free);
}

char *heap_site_label(const struct heap_site *site)
{
	const struct place *places[STACK_PLACE_LIMIT];
	size_t count = heap_stack(site->site, places);
	if (!count)
		return copy_string("[unknown]");
	const struct place *purpose = find_purpose(places, count);
	char *label = NULL;
	for (size_t i = 0, left = 1 + (purpose != site->place); i < count && left; i++) {
		bool is_wanted = places[i] == purpose || places[i] == site->place;
		if (i && !is_wanted)
			continue;
		left -= is_wanted;
		char *before = label;
		bool shows_line =
			!places[i]->is_system && (places[i]->source || places[i] == site->place);
		label = format_string("%s%s%s", before ?: "", before ? " < " : "",
				      shows_line ? places[i]->text : function_of(places[i])->name);
		free(before);
	}
	return label;
}
