/* Finds the streams: every stream.json at any depth, as the stock tools do, and
 * every thread that is still in a ring. */
#include "cli/base/memory.h"
#include "cli/trace/scan.h"
#include "cli/trace/walk.h"
#include "writer/unsealed.h"

#include <errno.h>

struct search {
	struct trace *trace;
	struct found_streams *found;
	/* The one whose rings are being viewed. */
	struct walked *process;
};

static int take_ring(void *context, const struct unsealed_stream *stream)
{
	const struct search *search = context;
	struct found_streams *found = search->found;
	struct walked *process = search->process;
	process->process_is_alive = stream->process_is_alive;
	*table_slot_bytes(&process->children, stream->name, strlen(stream->name)) = process;
	ARRAY_APPEND(found->items, found->count,
		     (struct found_stream){
			     .directory = format_string("%s/%s", process->path, stream->name),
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

static int view_rings(struct search *search, struct walked *process)
{
	search->process = process;
	const char *path = process->path;
	int result = unsealed_view(path, take_ring, search);
	if (result == -EREMOTE) {
		void **warned = table_slot_bytes(&search->trace->scan->warned, path, strlen(path));
		if (!*warned)
			warning(path, "its rings are gone or on another host, so its last events "
				      "are missing");
		*warned = search->trace;
		return 0;
	}
	if (result == -EBADMSG)
		return fail(path, "the rings of this unsealed process are damaged");
	if (result >= 0 || result == -ENOENT)
		return 0;
	errno = -result;
	return fail_errno(path, "read the rings");
}

static int note_directory(void *context, struct walked *directory)
{
	struct search *search = context;
	struct found_streams *found = search->found;
	search->trace->scan->has_old_layout |= directory->has_old_layout;
	int result = directory->has_rings ? view_rings(search, directory) : 0;
	/* A thread may have been sealed between the first listing and the view. */
	if (result == 0 && directory->has_rings)
		result = walk_list_again(directory);
	if (directory->has_metadata)
		ARRAY_APPEND(found->items, found->count,
			     (struct found_stream){.directory = copy_string(directory->path),
						   .process_is_alive =
							   directory->parent &&
							   directory->parent->process_is_alive});
	if (result == 0 && found->count > STREAM_LIMIT)
		return fail(search->trace->directory, "holds more than %d streams", STREAM_LIMIT);
	return result;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct found_stream *)a)->directory,
		      ((const struct found_stream *)b)->directory);
}

int find_streams(struct trace *trace, struct found_streams *found)
{
	struct search search = {.trace = trace, .found = found};
	int result = walk_directories(trace->directory, LINKS_NOT_UPWARD, note_directory, &search);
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
