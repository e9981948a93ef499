#include "wrappers/wrap.h"

#include "preload/base/environment.h"
#include "preload/base/loader.h"
#include "wrappers/heap.h"

void *next_resolve(struct next *next, const char *symbol, const char *version, unsigned id)
{
	/* A call without a version comes to our default one, which an older libc may lack. */
	void *function = loader_find_next(symbol, version) ?: loader_find_next(symbol, NULL);
	environment_load();
	if (settings.heap)
		function = heap_hook_for(symbol, function);
	if (id && settings.levels[id] == LEVEL_OFF) {
		next->bypass = function;
		return function;
	}
	if (id && settings.levels[id] == LEVEL_CONTENDED)
		next->if_uncontended = function;
	/* Last, paired with next_function(): whoever finds it set may rely on the one above. */
	next->function = function;
	return function;
}

void *next_resolve_row(struct next *next, const char *symbol, const char *version, unsigned id,
		       void *window_test)
{
	void *function = next_resolve(next, symbol, version, id);
	if (settings.paused && !next->bypass)
		next->bypass = window_test;
	return function;
}

bool wrap_is_on(unsigned id)
{
	environment_load();
	return settings.levels[id] != LEVEL_OFF;
}
