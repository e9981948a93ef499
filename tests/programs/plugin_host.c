/* A C program that runs a C++ plug-in, as Python does an extension. */
#include "tests/programs/scenario.h"

#include <dlfcn.h>

static void run_plugin(void)
{
	void *plugin = dlopen(arguments[0], RTLD_NOW);
	CHECK(plugin);
	void *(*routine)(void *) = (void *(*)(void *))dlsym(plugin, "unwind_thread");
	int destroyed = 0;
	join_thread(start_thread(routine, &destroyed));
	CHECK(destroyed == 2 && dlclose(plugin) == 0);
}

RUN_SCENARIOS(SCENARIO(run_plugin))
