/* Finding libovnitrace.so, wherever the command has been installed. */
#include "cli/base/memory.h"
#include "cli/base/message.h"
#include "cli/launch/launch.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "libovnitrace.so"
#if defined(__x86_64__)
#define MULTIARCH "x86_64-linux-gnu"
#else
#define MULTIARCH "aarch64-linux-gnu"
#endif

static char *find_in(const char *directory, const char *below)
{
	char *candidate = format_string("%s/%s/" LIBRARY, directory, below);
	char *found = realpath(candidate, NULL);
	free(candidate);
	return found;
}

static char *find_near_command(void)
{
	static const char *const places[] = {".", "../lib", "../lib64", ("../lib/" MULTIARCH)};
	char *command = realpath("/proc/self/exe", NULL), *found = NULL;
	if (command)
		*strrchr(command, '/') = '\0';
	for (size_t i = 0; command && !found && i < sizeof places / sizeof *places; i++)
		found = find_in(command, places[i]);
	free(command);
	return found;
}

/* Loading it to find it would start a trace of this command. */
static char *find_on_search_path(void)
{
	void *self = dlopen(NULL, RTLD_LAZY);
	Dl_serinfo size;
	dlinfo(self, RTLD_DI_SERINFOSIZE, &size);
	Dl_serinfo *search = allocate(size.dls_size);
	*search = size;
	dlinfo(self, RTLD_DI_SERINFO, search);
	char *found = NULL;
	for (unsigned i = 0; !found && i < search->dls_cnt; i++)
		found = find_in(search->dls_serpath[i].dls_name, ".");
	free(search);
	return found;
}

static void put_first(const char *variable, const char *item)
{
	const char *others = getenv(variable);
	char *value = others && *others ? format_string("%s:%s", item, others) : copy_string(item);
	setenv(variable, value, true);
	free(value);
}

int run_set_preload(void)
{
	/* Two copies in one process would each trace it. */
	const char *preloaded = getenv("LD_PRELOAD");
	if (preloaded && strstr(preloaded, LIBRARY))
		return 0;
	char *path = find_near_command();
	path = path ? path : find_on_search_path();
	int result = 0;
	if (!path) {
		result = fail(NULL, "cannot find " LIBRARY
				    " near this command; name its directory in LD_LIBRARY_PATH");
	} else if (strchr(path, ':')) {
		result =
			fail(path, "the loader cannot take a path with a colon; install elsewhere");
	} else if (strchr(path, ' ')) {
		/* A space ends an item of LD_PRELOAD, but not of the search path. */
		*strrchr(path, '/') = '\0';
		put_first("LD_LIBRARY_PATH", path);
		put_first("LD_PRELOAD", LIBRARY);
	} else {
		put_first("LD_PRELOAD", path);
	}
	free(path);
	return result;
}
