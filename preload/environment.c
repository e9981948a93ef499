#include "preload/environment.h"

#include "preload/loader.h"
#include "preload/warning.h"
#include "writer/system.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define TRACE "OVNI_TRACEDIR"
#define TEMPORARY "OVNI_TMPDIR"
#define FAILED "OVNITRACE_FAILED"
#define PRELOAD "LD_PRELOAD"

/* Where the kernel left argc, argv and the environment. Weak, or the library
 * would name the loader among its dependencies. */
extern void *__libc_stack_end __attribute__((weak));

enum { ENTRY_LIMIT = PATH_MAX + 32, OWN_LIMIT = SETTING_COUNT + 3 };

struct settings settings;
static atomic_bool loaded, exported;
static bool is_bad[SETTING_COUNT];

/* Whole NAME=value entries, or NULL. They are copies, since a program may write
 * its title over the originals; and writable, since bash edits them in place. */
static char *trace_entry, *temporary_entry, *preload_entry, *setting_entries[SETTING_COUNT];

/* Entries follow one another, so that the usual few touch one page. */
static struct builder begin_entry(const char *name)
{
	static char space[(OWN_LIMIT + 2) * ENTRY_LIMIT], *last = space;
	last += strlen(last) + 1;
	struct builder builder = builder_on(last, ENTRY_LIMIT - 1);
	builder_add(&builder, "%s=", name);
	return builder;
}

char **environment_arguments(void)
{
	return (char **)__libc_stack_end + 1;
}

static char **current_entries(void)
{
	return environ || exported ? environ
				   : environment_arguments() + *(long *)__libc_stack_end + 1;
}

/* `name` may go on with "=value". */
static char *const *find_entry(char *const *entries, const char *name)
{
	size_t length = 0;
	while (name[length] && name[length] != '=')
		length++;
	for (; entries && *entries; entries++)
		if (**entries == *name && !strncmp(*entries, name, length) &&
		    (*entries)[length] == '=')
			return entries;
	return NULL;
}

const char *environment_get(const char *name)
{
	char *const *entry = find_entry(current_entries(), name);
	const char *value = entry ? *entry + strlen(name) + 1 : "";
	return *value ? value : NULL;
}

static char *make_path_entry(const char *name, const char *path)
{
	struct builder entry = begin_entry(name);
	if (*path != '/') {
		long size = SYSTEM(getcwd, entry.bytes + entry.size, entry.capacity - entry.size);
		if (size > 0 && entry.bytes[entry.size] == '/')
			entry.size += size - 1;
		else
			builder_add(&entry, ".");
		builder_add_bytes(&entry, "/", entry.bytes[entry.size - 1] != '/');
	}
	size_t length = strlen(path);
	for (; length > 2 && path[0] == '.' && path[1] == '/'; length -= 2)
		path += 2;
	/* With a slash at its end, a name is followed even if it is a symlink. */
	while (length > 1 &&
	       (path[length - 1] == '/' || (path[length - 1] == '.' && path[length - 2] == '/')))
		length--;
	builder_add_bytes(&entry, path, length);
	return entry.bytes;
}

void environment_load(void)
{
	if (loaded)
		return;
	settings_default(&settings);
	for (int i = 0; i < SETTING_COUNT; i++) {
		const char *value = environment_get(setting_table[i].variable);
		if (!value)
			continue;
		char unheard[1];
		struct builder complaint = BUILDER_ON(unheard);
		struct builder entry = begin_entry(setting_table[i].variable);
		is_bad[i] = !settings_apply(&settings, i, value, &complaint);
		builder_add(&entry, "%s", value);
		setting_entries[i] = entry.bytes;
	}
	const char *trace = environment_get(TRACE), *temporary = environment_get(TEMPORARY);
	trace_entry = make_path_entry(TRACE, trace ? trace : "ovni");
	temporary_entry = temporary ? make_path_entry(TEMPORARY, temporary) : NULL;
	preload_entry = make_path_entry(PRELOAD, loader_own_object()->dlfo_link_map->l_name);
	loaded = true;
}

void environment_complain(void)
{
	for (int i = 0; i < SETTING_COUNT; i++) {
		if (!is_bad[i])
			continue;
		char line[512], *value = setting_entries[i] + strlen(setting_table[i].variable) + 1;
		struct builder complaint = BUILDER_ON(line);
		builder_add(&complaint, "%s: ", setting_table[i].variable);
		settings_apply(&settings, i, value, &complaint);
		builder_add(&complaint, "; using the default");
		warning_print(line);
		*value = '\0';
	}
}

const char *environment_trace_path(void)
{
	return trace_entry + sizeof TRACE;
}

const char *environment_temporary_path(void)
{
	return temporary_entry ? temporary_entry + sizeof TEMPORARY : "";
}

static size_t count_entries(char *const *entries)
{
	size_t count = 0;
	while (entries && entries[count])
		count++;
	return count;
}

static void *allocate(size_t size)
{
	long memory =
		SYSTEM(mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	return memory < 0 ? NULL : (void *)memory;
}

static void put_entry(char *entry)
{
	char **slot = (char **)find_entry(environ, entry);
	if (slot) {
		if (strcmp(*slot, entry) != 0)
			*slot = entry;
		return;
	}
	size_t count = count_entries(environ);
	char **longer = allocate((count + 2) * sizeof *longer);
	if (!longer)
		return;
	for (size_t i = 0; i < count; i++)
		longer[i] = environ[i];
	longer[count] = entry;
	environ = longer;
}

static size_t item_length(const char *item)
{
	size_t length = 0;
	while (item[length] && item[length] != ':' && item[length] != ' ')
		length++;
	return length;
}

/* The item of an LD_PRELOAD entry whose file name is ours, or NULL. */
static const char *find_own_item(const char *entry)
{
	const char *own = preload_entry + strlen(preload_entry);
	while (own[-1] != '/')
		own--;
	size_t own_length = strlen(own), length;
	for (const char *item = entry + sizeof PRELOAD; *item; item += length + !!item[length]) {
		length = item_length(item);
		if (length >= own_length && !memcmp(item + length - own_length, own, own_length))
			return item;
	}
	return NULL;
}

static void export_preload(void)
{
	char **slot = (char **)find_entry(environ, PRELOAD);
	const char *item = slot ? find_own_item(*slot) : NULL,
		   *own = preload_entry + sizeof PRELOAD;
	if (!item || *item == '/' || own[item_length(own)])
		return;
	size_t length = item_length(item), slash = 0;
	while (slash < length && item[slash] != '/')
		slash++;
	/* A bare name is found by the loader's search from any directory. */
	size_t size = strlen(*slot) + ENTRY_LIMIT;
	char *entry = slash < length ? allocate(size) : NULL;
	if (!entry)
		return;
	struct builder builder = builder_on(entry, size);
	builder_add_bytes(&builder, *slot, item - *slot);
	builder_add(&builder, "%s%s", own, item + length);
	*slot = entry;
}

bool environment_has_failed_before(void)
{
	const char *failed = environment_get(FAILED);
	return failed && !strcmp(failed, environment_trace_path());
}

void environment_export(bool has_failed)
{
	if (has_failed)
		put_entry(make_path_entry(FAILED, environment_trace_path()));
	exported = true;
	put_entry(trace_entry);
	if (temporary_entry)
		put_entry(temporary_entry);
	for (int i = 0; i < SETTING_COUNT; i++)
		if (is_bad[i])
			put_entry(setting_entries[i]);
	export_preload();
}

static size_t missing_entries(char *const *given, char **missing)
{
	size_t count = 0;
	char *const *preload = find_entry(given, PRELOAD);
	if (!preload || !find_own_item(*preload))
		missing[count++] = preload_entry;
	if (!find_entry(given, TRACE))
		missing[count++] = trace_entry;
	if (temporary_entry && !find_entry(given, TEMPORARY))
		missing[count++] = temporary_entry;
	for (int i = 0; i < SETTING_COUNT; i++)
		if (setting_entries[i] && !find_entry(given, setting_entries[i]))
			missing[count++] = setting_entries[i];
	return count;
}

static size_t joined_preload_size(char *const *other)
{
	return other ? strlen(preload_entry) + strlen(*other) + 1 : 0;
}

size_t environment_restored_size(char *const *given)
{
	char *missing[OWN_LIMIT];
	if (!settings.follow_environment || !missing_entries(given, missing))
		return 0;
	return count_entries(given) + OWN_LIMIT + 2 +
	       joined_preload_size(find_entry(given, PRELOAD)) / sizeof(char *);
}

char *const *environment_restore(char *const *given, char **space)
{
	char **added = space;
	for (size_t i = 0, count = count_entries(given); i < count; i++)
		*added++ = given[i];
	size_t added_count = missing_entries(given, added);
	added[added_count] = NULL;
	char *const *other = find_entry(given, PRELOAD);
	if (other && added[0] == preload_entry) {
		struct builder joined =
			builder_on((char *)(added + OWN_LIMIT + 1), joined_preload_size(other));
		builder_add(&joined, "%s:%s", preload_entry, *other + sizeof PRELOAD);
		space[other - given] = joined.bytes;
		added[0] = added[added_count - 1];
		added[added_count - 1] = NULL;
	}
	return space;
}
