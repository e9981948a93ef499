#include "cli/base/paths.h"
#include "cli/base/memory.h"

#include <fnmatch.h>

char *path_join(const char *directory, const char *name)
{
	size_t length = strlen(directory);
	bool joined = !*name || !length || directory[length - 1] == '/';
	return format_string("%s%s%s", directory, joined ? "" : "/", name);
}

char *path_resolve(const char *path)
{
	char *resolved = realpath(*path ? path : ".", NULL);
	if (resolved || !*path || strcmp(path, "/") == 0)
		return resolved ? resolved : copy_string(path);
	const char *slash = strrchr(path, '/'), *last = slash ? slash + 1 : path;
	char *head = copy_bytes(path, slash ? (size_t)(slash - path) + (slash == path) : 0);
	char *directory = path_resolve(head);
	free(head);
	if (!*last || strcmp(last, ".") == 0)
		return directory;
	char *parent_end = strrchr(directory, '/');
	if (strcmp(last, "..") == 0 && parent_end) {
		parent_end[parent_end == directory] = '\0';
		return directory;
	}
	resolved = format_string("%s/%s", strcmp(directory, "/") ? directory : "", last);
	free(directory);
	return resolved;
}

bool path_is_under(const char *path, const char *directory)
{
	size_t length = strcmp(directory, "/") ? strlen(directory) : 0;
	return strncmp(path, directory, length) == 0 && (!path[length] || path[length] == '/');
}

struct path_glob path_glob_make(const char *text)
{
	size_t length = strlen(text);
	bool is_directory = length && text[length - 1] == '/';
	struct path_glob glob = {format_string("%s%s", text, is_directory ? "*" : ""), NULL};
	if (text[0] == '/' || path_is_under(text, ".") || path_is_under(text, ".."))
		glob.resolved = path_resolve(glob.pattern);
	return glob;
}

bool name_matches(const char *pattern, const char *name)
{
	return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool path_glob_matches(const struct path_glob *glob, const char *name)
{
	if (name_matches(glob->pattern, name))
		return true;
	if (name[0] != '/')
		return false;
	if (glob->resolved) {
		char *resolved = path_resolve(name);
		bool result = name_matches(glob->resolved, name) ||
			      name_matches(glob->resolved, resolved);
		free(resolved);
		return result;
	}
	for (const char *slash = name; slash; slash = strchr(slash + 1, '/'))
		if (name_matches(glob->pattern, slash + 1))
			return true;
	return false;
}

char *command_program(const char *command)
{
	command += strspn(command, " \t\n");
	return copy_bytes(command, strcspn(command, " \t\n"));
}
