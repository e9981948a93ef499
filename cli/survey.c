#include "cli/survey.h"
#include "cli/memory.h"
#include "writer/rings_file.h"

#include <errno.h>
#include <fts.h>

char *survey_path(const char *directory, const char *name)
{
	size_t length = strlen(directory);
	bool joined = !*name || !length || directory[length - 1] == '/';
	return format_string("%s%s%s", directory, joined ? "" : "/", name);
}

const char *survey_default(const char *directory)
{
	const char *variable = getenv("OVNI_TRACEDIR");
	return directory ? directory : variable && *variable ? variable : "ovni";
}

bool survey_names_rings(const char *name)
{
	return strcmp(name, RINGS_NAME) == 0 || strcmp(name, RINGS_LINK_NAME) == 0;
}

static char *relative_parent(const FTSENT *entry, size_t root_length)
{
	const char *start = entry->fts_path + root_length;
	const char *end = entry->fts_path + entry->fts_pathlen - entry->fts_namelen - 1;
	while (start < end && *start == '/')
		start++;
	return copy_bytes(start, start < end ? (size_t)(end - start) : 0);
}

static void note_file(struct survey *survey, const FTSENT *entry, size_t root_length,
		      enum survey_scope scope)
{
	const char *name = entry->fts_name;
	if (survey_names_rings(name)) {
		if (strstr(entry->fts_path, "proc."))
			ARRAY_APPEND(survey->unsealed, survey->unsealed_count,
				     relative_parent(entry, root_length));
	} else if (scope == SURVEY_AS_EMULATOR) {
		if (strcmp(name, METADATA_NAME) == 0 && entry->fts_info != FTS_SLNONE)
			ARRAY_APPEND(survey->streams, survey->stream_count,
				     relative_parent(entry, root_length));
	} else if (scope == SURVEY_FOR_REPAIR) {
		if (strcmp(name, METADATA_NAME) == 0 || strcmp(name, EVENTS_NAME) == 0)
			ARRAY_APPEND(survey->streams, survey->stream_count,
				     relative_parent(entry, root_length));
	}
}

bool survey_is_first_visit(struct table *seen, const struct stat *status)
{
	uint64_t key[] = {status->st_dev, status->st_ino};
	size_t count = seen->count;
	table_slot_bytes(seen, key, sizeof key);
	return seen->count > count;
}

static int walk(struct survey *survey, FTS *tree, size_t root_length, enum survey_scope scope)
{
	struct table seen = {0};
	int result = 0;
	for (FTSENT *entry; result == 0 && (entry = fts_read(tree));) {
		int kind = entry->fts_info;
		if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) {
			errno = entry->fts_errno;
			/* A live trace changes under the walk. */
			if (errno != ENOENT || entry->fts_level == 0)
				result = fail_errno(entry->fts_path, "read");
		} else if (kind == FTS_D) {
			if (scope == SURVEY_RINGS_ONLY
				    ? entry->fts_level &&
					      strncmp(entry->fts_name, "thread.", 7) == 0
				    : !survey_is_first_visit(&seen, entry->fts_statp))
				fts_set(tree, entry, FTS_SKIP);
		} else if (kind != FTS_DP && entry->fts_level == 0) {
			result = fail(entry->fts_path, NOT_A_DIRECTORY);
		} else if (kind != FTS_DP && kind != FTS_DC) {
			note_file(survey, entry, root_length, scope);
		}
	}
	table_clear(&seen, NULL);
	return result;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static size_t sort_unique(char **paths, size_t count)
{
	ARRAY_SORT(paths, count, compare_paths);
	size_t kept = 0;
	for (size_t i = 0; i < count; i++) {
		if (kept && strcmp(paths[kept - 1], paths[i]) == 0)
			free(paths[i]);
		else
			paths[kept++] = paths[i];
	}
	return kept;
}

int survey_take(struct survey *survey, const char *directory, enum survey_scope scope)
{
	*survey = (struct survey){0};
	int links = scope == SURVEY_AS_EMULATOR ? FTS_LOGICAL : FTS_PHYSICAL | FTS_COMFOLLOW;
	FTS *tree = fts_open((char *[]){(char *)directory, NULL}, links | FTS_NOCHDIR, NULL);
	if (!tree)
		return fail_errno(directory, "read");
	int result = walk(survey, tree, strlen(directory), scope);
	fts_close(tree);
	survey->stream_count = sort_unique(survey->streams, survey->stream_count);
	survey->unsealed_count = sort_unique(survey->unsealed, survey->unsealed_count);
	if (result < 0)
		survey_free(survey);
	return result;
}

void survey_free(struct survey *survey)
{
	for (size_t i = 0; i < survey->stream_count; i++)
		free(survey->streams[i]);
	for (size_t i = 0; i < survey->unsealed_count; i++)
		free(survey->unsealed[i]);
	free(survey->streams);
	free(survey->unsealed);
	*survey = (struct survey){0};
}

bool survey_is_unsealed(const struct survey *survey, const char *stream)
{
	if (!survey->unsealed_count)
		return false;
	const char *slash = strrchr(stream, '/');
	char *parent = copy_bytes(stream, slash ? (size_t)(slash - stream) : 0);
	bool found = bsearch(&parent, survey->unsealed, survey->unsealed_count, sizeof parent,
			     compare_paths);
	free(parent);
	return found;
}
