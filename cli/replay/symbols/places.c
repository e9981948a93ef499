#include "cli/replay/symbols/symbols.h"

#include "cli/base/memory.h"
#include "cli/base/table.h"
#include "cli/replay/symbols/lines.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <libiberty/demangle.h>

enum address_kind { RETURN_ADDRESS, FUNCTION_ADDRESS, DATA_ADDRESS };

/* Their DWARF is large, compressed, and never what a user looks for. */
static const char *const runtime_libraries[] = {
	"libc.so*",	 "libc-[0-9]*", "ld-*",	     "libpthread[.-]*", "libovnitrace*",
	"libstdc++.so*", "libc++*",	"libgcc_s*", "libstd-*.so",	NULL};
static const char *const system_libraries[] = {"/lib/*", "/lib64/*", "/usr/lib/*", "/usr/lib64/*",
					       NULL};
static const char *const system_sources[] = {
	"/usr/include/*",    "/usr/lib/*",	"*/include/c++/*",
	"*/include/*/c++/*", "/rustc/*",	"/rust/deps/*",
	"library/*/src/*",   "*/rustlib/src/*", NULL};
static const char *const system_functions[] = {
	"std::*",    "<std::*",	     "core::*",	    "<core::*", "alloc::*",
	"<alloc::*", "__gnu_cxx::*", "__gthread_*", "_start",	NULL};

static bool matches_any(const char *const patterns[], const char *text)
{
	for (; text && *patterns; patterns++)
		if (fnmatch(*patterns, text, 0) == 0)
			return true;
	return false;
}

static const struct module *find_module(const struct image *image, uint64_t address)
{
	for (size_t i = image ? image->module_count : 0; i-- > 0;)
		if (address - image->modules[i]->start < image->modules[i]->size)
			return image->modules[i];
	return NULL;
}

static bool is_runtime(const struct module *module)
{
	return matches_any(runtime_libraries, basename(module->path));
}

/* A program is its user's own, wherever it is installed. */
static bool is_system_library(const struct module *module)
{
	return is_runtime(module) ||
	       (matches_any(system_libraries, module->path) && strstr(module->path, ".so"));
}

/* Without parameters and return types, which would fill the line. */
static char *readable_name(const char *name)
{
	char *plain = copy_bytes(name, strcspn(name, "@"));
	char *demangled = rust_demangle(plain, DMGL_NO_OPTS);
	if (!demangled)
		demangled = cplus_demangle_v3(plain, DMGL_NO_OPTS);
	if (!demangled)
		return plain;
	free(plain);
	return demangled;
}

static struct place *data_place(const struct module *module, uint64_t offset)
{
	struct place *place = allocate(sizeof *place);
	const struct span *span = spans_find(&binary_of(module)->objects, offset);
	if (!span)
		return place;
	char *name = readable_name(span->value);
	/* gcc numbers the static variables of functions: "lock.0". */
	char *dot = strrchr(name, '.');
	if (dot && dot != name && dot[1 + strspn(dot + 1, "0123456789")] == '\0')
		*dot = '\0';
	place->symbol = name;
	place->text = offset == span->start
			      ? name
			      : format_string("%s+%" PRIu64, name, offset - span->start);
	return place;
}

/* Returns the innermost of the frames at one address. */
static struct place *code_places(const struct module *module, uint64_t offset,
				 enum address_kind kind)
{
	/* A return address may lie in the next line, or the next function. */
	uint64_t inside = offset - (kind == RETURN_ADDRESS);
	struct binary *binary = binary_of(module);
	const struct span *span = spans_find(&binary->functions, inside);
	struct source_line lines[INLINE_DEPTH_LIMIT];
	size_t count = is_runtime(module) ? 0 : lines_find(binary, inside, lines);
	if (!count)
		lines[count++] = (struct source_line){0};
	/* DWARF gives local C++ functions no qualified name; the symbol table does. */
	if (span && (!lines[count - 1].function || strncmp(span->value, "_Z", 2) == 0))
		lines[count - 1].function = span->value;

	struct place *places = allocate_array(count, sizeof *places);
	for (size_t i = 0; i < count; i++) {
		struct place *place = &places[i];
		place->module = module;
		place->inlined_into = i + 1 < count ? place + 1 : NULL;
		place->symbol = lines[i].function ? readable_name(lines[i].function) : NULL;
		place->is_system = is_system_library(module) ||
				   matches_any(system_sources, lines[i].source) ||
				   matches_any(system_functions, place->symbol);
		const char *file = basename(module->path);
		if (lines[i].source && lines[i].line > 0) {
			place->source = lines[i].source;
			place->line = lines[i].line;
			place->text =
				format_string("%s (%s:%d)", place->symbol ? place->symbol : file,
					      basename(place->source), place->line);
		} else if (place->symbol && span && offset != span->start && i + 1 == count) {
			place->text = format_string("%s+%#" PRIx64 " (%s)", place->symbol,
						    offset - span->start, file);
		} else if (place->symbol) {
			place->text = format_string("%s (%s)", place->symbol, file);
		}
	}
	return places;
}

static struct place *new_places(const struct module *module, uint64_t address,
				enum address_kind kind)
{
	if (!module) {
		struct place *place = allocate(sizeof *place);
		place->text = format_string("0x%" PRIx64, address);
		return place;
	}
	uint64_t offset = address - module->bias;
	struct place *first = kind == DATA_ADDRESS ? data_place(module, offset)
						   : code_places(module, offset, kind);
	first->module = module;
	for (struct place *place = first; place; place = place->inlined_into ? place + 1 : NULL)
		if (!place->text)
			place->text =
				format_string("%s+0x%" PRIx64, basename(module->path), offset);
	return first;
}

static uint64_t build_id_start(const struct module *module)
{
	return module->build_id.size >= sizeof(uint64_t) ? load_u64(module->build_id.bytes) : 0;
}

static const struct place *innermost_place(const struct image *image, uint64_t address,
					   enum address_kind kind)
{
	static struct table places;
	const struct module *module = find_module(image, address);
	/* The module of a later replay may lie where a freed one did, so the key also
	 * holds what tells them apart. */
	uint64_t key[] = {address,
			  kind,
			  (uintptr_t)module,
			  module ? module->bias : 0,
			  module ? module->size : 0,
			  module ? build_id_start(module) : 0};
	void **slot = table_slot_bytes(&places, key, sizeof key);
	if (!*slot)
		*slot = new_places(module, address, kind);
	return *slot;
}

const struct place *symbols_of_frame(const struct image *image, uint64_t return_address)
{
	return innermost_place(image, return_address, RETURN_ADDRESS);
}

static const struct place *symbols_of_return_address(const struct image *image, uint64_t address)
{
	const struct place *place = symbols_of_frame(image, address);
	while (place->is_system && place->inlined_into)
		place = place->inlined_into;
	return place;
}

const struct place *symbols_of_function(const struct image *image, uint64_t address)
{
	const struct place *place = innermost_place(image, address, FUNCTION_ADDRESS);
	while (place->inlined_into)
		place = place->inlined_into;
	return place;
}

const struct place *symbols_of_data(const struct image *image, uint64_t address)
{
	return innermost_place(image, address, DATA_ADDRESS);
}

/* NULL unless the address lies in the user's own code. Opens no system library. */
static const struct place *own_place(const struct image *image, uint64_t address)
{
	const struct module *module = find_module(image, address);
	if (!module || is_system_library(module))
		return NULL;
	const struct place *place = symbols_of_return_address(image, address);
	return place->is_system ? NULL : place;
}

size_t symbols_of_stack(const struct image *image, const char *call, const uint64_t *frames,
			size_t frame_count, const struct place *places[STACK_PLACE_LIMIT])
{
	(void)call;
	size_t count = 0;
	for (size_t i = 0; i < frame_count; i++)
		for (const struct place *place = symbols_of_frame(image, frames[i]);
		     place && count < STACK_PLACE_LIMIT; place = place->inlined_into)
			places[count++] = place;
	return count;
}

const struct place *symbols_of_call(const struct image *image, const char *call, uint64_t site,
				    const struct stack *stack)
{
	(void)call;
	size_t frame_count = stack ? stack->frame_count : 0;
	const struct place *place = own_place(image, site);
	for (size_t i = 0; i < frame_count && !place; i++)
		place = own_place(image, stack->frames[i]);
	if (place)
		return place;
	/* A library's own thread has no frame of the user's; libc's would say least. */
	for (size_t i = 0; i < frame_count; i++) {
		const struct module *module = find_module(image, stack->frames[i]);
		if (module && !is_runtime(module))
			return symbols_of_return_address(image, stack->frames[i]);
	}
	return symbols_of_return_address(image, !site && frame_count ? stack->frames[0] : site);
}
