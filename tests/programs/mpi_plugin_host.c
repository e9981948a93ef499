/* mpi_plugin_host STUB LIBRARY ARGUMENT...: uses the stub and unloads it. Then runs the
 * library's main, as an interpreter runs a module that brings MPI with it. */
#include "tests/programs/check.h"

#include <dlfcn.h>
#include <stddef.h>

int main(int argc, char **argv)
{
	void *stub = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	CHECK(stub);
	int (*use_stub)(void) = dlsym(stub, "use_stub");
	CHECK(use_stub() == 42 && dlclose(stub) == 0);

	void *plugin = dlopen(argv[2], RTLD_NOW | RTLD_LOCAL);
	CHECK(plugin);
	int (*plugin_main)(int, char **) = dlsym(plugin, "main");
	return plugin_main(argc - 2, argv + 2);
}
