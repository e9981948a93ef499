/* Finds the streams: every stream.json at any depth, as the stock tools do, and
 * every thread that is still in a ring. */
#include "cli/memory.h"
#include "cli/survey.h"
#include "cli/trace/scan.h"
#include "writer/unsealed.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

enum { DEPTH_LIMIT = 64 };

struct walk {
	struct trace *trace;
	struct found_streams *found;
	/* Directories by device and inode: symbolic links may form loops. */
	struct table seen;
};

struct listing_of_directory {
	bool has_stream, has_rings, process_is_alive;
	/* The names that may be directories; a value marks one that a ring replaces. */
	struct table children;
	struct walk *walk;
	const char *path;
};

/* A link to a directory above the trace would lead through the whole disk. */
static void exclude_ancestors(struct walk *walk)
{
	struct stat own, status;
	if (stat(walk->trace->directory, &own) != 0)
		return;
	char *path = format_string("%s/..", walk->trace->directory);
	while (stat(path, &status) == 0 &&
	       (status.st_dev != own.st_dev || status.st_ino != own.st_ino) &&
	       survey_is_first_visit(&walk->seen, &status)) {
		char *parent = format_string("%s/..", path);
		free(path);
		path = parent;
	}
	free(path);
}

static int read_entries(DIR *directory, struct listing_of_directory *listing)
{
	for (const struct dirent *entry; errno = 0, (entry = readdir(directory));) {
		const char *name = entry->d_name;
		if (strcmp(name, METADATA_NAME) == 0 && entry->d_type != DT_DIR)
			listing->has_stream = true;
		else if (survey_names_rings(name))
			listing->has_rings = true;
		else if (entry->d_type != DT_REG && strcmp(name, ".") != 0 &&
			 strcmp(name, "..") != 0)
			table_slot_bytes(&listing->children, name, strlen(name));
	}
	return errno ? fail_errno(listing->path, "list the directory") : 0;
}

static int take_ring(void *context, const struct unsealed_stream *stream)
{
	struct listing_of_directory *listing = context;
	struct found_streams *found = listing->walk->found;
	listing->process_is_alive = stream->process_is_alive;
	*table_slot_bytes(&listing->children, stream->name, strlen(stream->name)) = listing;
	ARRAY_APPEND(found->items, found->count,
		     (struct found_stream){
			     .directory = format_string("%s/%s", listing->path, stream->name),
			     .metadata = copy_string(stream->metadata),
			     .files_directory = copy_string(stream->directory),
			     .rest = copy_bytes(stream->rest, stream->rest_size),
			     .file_size = stream->file_size,
			     .rest_size = stream->rest_size,
			     .closing_size = stream->closing_size,
			     .process_is_alive = stream->process_is_alive,
		     });
	return 0;
}

static int view_rings(struct listing_of_directory *listing)
{
	const char *path = listing->path;
	int result = unsealed_view(path, take_ring, listing);
	if (result == -EREMOTE) {
		void **warned =
			table_slot_bytes(&listing->walk->trace->scan->warned, path, strlen(path));
		if (!*warned)
			warning(path, "its rings are gone or on another host, so its last events "
				      "are missing");
		*warned = listing->walk->trace;
		return 0;
	}
	if (result == -EBADMSG)
		return fail(path, "the rings of this unsealed process are damaged");
	if (result >= 0 || result == -ENOENT)
		return 0;
	errno = -result;
	return fail_errno(path, "read the rings");
}

static int list_directory(DIR *directory, struct listing_of_directory *listing)
{
	int result = read_entries(directory, listing);
	if (result < 0 || !listing->has_rings)
		return result;
	result = view_rings(listing);
	if (result < 0)
		return result;
	/* A thread may have been sealed between the first listing and the view. */
	rewinddir(directory);
	return read_entries(directory, listing);
}

static int walk_directory(struct walk *walk, const char *path, int depth, bool process_is_alive)
{
	DIR *directory = opendir(path);
	if (!directory && depth > 0 && (errno == ENOTDIR || errno == ENOENT || errno == ELOOP))
		return 0;
	if (!directory)
		return fail_errno(path, depth ? "open the directory" : "open the trace");
	struct listing_of_directory listing = {.walk = walk, .path = path};
	struct stat status;
	int result = 0;
	if (fstat(dirfd(directory), &status) != 0)
		result = fail_errno(path, "open the directory");
	else if (depth > DEPTH_LIMIT)
		result = fail(path, "lies more than %d directories deep in the trace", DEPTH_LIMIT);
	else if (survey_is_first_visit(&walk->seen, &status))
		result = list_directory(directory, &listing);
	closedir(directory);

	if (listing.has_stream)
		ARRAY_APPEND(walk->found->items, walk->found->count,
			     (struct found_stream){.directory = copy_string(path),
						   .process_is_alive = process_is_alive});
	if (result == 0 && walk->found->count > STREAM_LIMIT)
		result = fail(walk->trace->directory, "holds more than %d streams", STREAM_LIMIT);
	for (size_t i = 0; result == 0 && i < listing.children.count; i++) {
		if (listing.children.entries[i].value)
			continue;
		char *child = format_string("%s/%s", path, listing.children.entries[i].key);
		result = walk_directory(walk, child, depth + 1, listing.process_is_alive);
		free(child);
	}
	table_clear(&listing.children, NULL);
	return result;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct found_stream *)a)->directory,
		      ((const struct found_stream *)b)->directory);
}

int walk_trace(struct trace *trace, struct found_streams *found)
{
	struct walk walk = {.trace = trace, .found = found};
	exclude_ancestors(&walk);
	int result = walk_directory(&walk, trace->directory, 0, false);
	table_clear(&walk.seen, NULL);
	ARRAY_SORT(found->items, found->count, compare_paths);
	return result;
}

void found_streams_free(struct found_streams *found)
{
	for (size_t i = 0; i < found->count; i++) {
		free(found->items[i].directory);
		free(found->items[i].metadata);
		free(found->items[i].files_directory);
		free(found->items[i].rest);
	}
	free(found->items);
}
