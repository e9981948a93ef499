/* Finding libovnitrace.so, wherever the command has been installed. */
#include "cli/base/memory.h"
#include "cli/base/message.h"
#include "cli/launch/launch.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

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

/* A space or a colon ends an item of LD_PRELOAD, and a dollar starts a variable. */
static bool loader_can_take(const char *path)
{
	return *path == '/' && !strpbrk(path, " :$");
}

/* Open to all, for a command that changes its user; but only we may put a library there. */
static bool make_own_directory(const char *path)
{
	enum { MODE = 0755 };
	struct stat status;
	if (mkdir(path, MODE) == 0)
		chmod(path, MODE);
	return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* The link stays, for descendants that outlive us; every run of one install shares it. */
static char *reach_by_link(const char *library, const char *place)
{
	char *target = copy_bytes(library, (size_t)(strrchr(library, '/') - library));
	char *links = format_string("%s/ovnitrace-%u", place, geteuid());
	char *link = format_string("%s/%08lx", links, crc32(0, (Bytef *)target, strlen(target)));
	char *path = format_string("%s%s", link, strrchr(library, '/')), *reached = NULL;
	if (make_own_directory(links) && (symlink(target, link) == 0 || errno == EEXIST))
		reached = realpath(path, NULL);
	if (!reached || strcmp(reached, library) != 0) {
		free(path);
		path = NULL;
	}
	free(reached);
	free(link);
	free(links);
	free(target);
	return path;
}

static char *name_for_loader(const char *library)
{
	const char *places[] = {getenv("TMPDIR"), "/tmp", "/var/tmp"};
	char *name = loader_can_take(library) ? copy_string(library) : NULL;
	for (size_t i = 0; !name && i < COUNT_OF(places); i++)
		if (places[i] && loader_can_take(places[i]))
			name = reach_by_link(library, places[i]);
	if (!name)
		fail(library, "LD_PRELOAD cannot hold this path, and no link to it can be made; "
			      "set TMPDIR to a writable directory with a plain name");
	return name;
}

static void preload_first(const char *item)
{
	const char *others = getenv("LD_PRELOAD");
	char *value = others && *others ? format_string("%s:%s", item, others) : copy_string(item);
	setenv("LD_PRELOAD", value, true);
	free(value);
}

int run_set_preload(const struct executable *command)
{
	/* Two copies in one process would each trace it. */
	const char *preloaded = getenv("LD_PRELOAD");
	if (preloaded && strstr(preloaded, LIBRARY))
		return 0;
	char *path = find_near_command();
	path = path ? path : find_on_search_path();
	if (!path)
		return fail(NULL, "cannot find " LIBRARY
				  " near this command; name its directory in LD_LIBRARY_PATH");
	char *name = name_for_loader(path), stand_in[EXECUTABLE_PATH_SIZE + STAND_IN_GROWTH];
	free(path);
	if (!name)
		return -EINVAL;
	struct builder builder = BUILDER_ON(stand_in);
	if (!obstacle_rejects_library(command->obstacle))
		preload_first(name);
	else if (executable_add_stand_in(&builder, name, command->obstacle))
		preload_first(stand_in);
	free(name);
	return 0;
}
