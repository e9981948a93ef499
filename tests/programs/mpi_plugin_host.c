/* mpi_plugin_host LIBRARY ARGUMENT...: runs the library's main, as an interpreter
 * runs a module that brings MPI with it. */
#include "tests/programs/check.h"

#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	CHECK(plugin);
	int (*plugin_main)(int, char **) = dlsym(plugin, "main");
	return plugin_main(argc - 1, argv + 1);
}
