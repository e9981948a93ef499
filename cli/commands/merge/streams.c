/* Gives each stream a place of its own in the output, and copies it there. */
#include "cli/base/input.h"
#include "cli/base/json.h"
#include "cli/base/memory.h"
#include "cli/base/progress.h"
#include "cli/commands/merge/merge.h"
#include "cli/trace/survey.h"
#include "cli/validity/check.h"
#include "cli/validity/metadata_file.h"
#include "writer/format/record.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

struct copy {
	const struct merge *merge;
	struct destination *destination;
	bool apart;
	/* By "LOOM/PID": all that are taken, and what the current input's become. */
	struct table processes, aliases;
	/* By name, the input that had the loom first. */
	struct table looms;
	/* By directory in the output, the stream that lies there. */
	struct table places;
	uint64_t copied_bytes;
};

static char *loom_name(struct copy *copy, const struct input *input, const struct stream *stream)
{
	const struct host_clock *clock = input->streams[stream->index].clock;
	char *name = format_string("%s%s", clock->new_host, stream->loom + strlen(clock->host));
	for (;;) {
		void **owner = table_slot_bytes(&copy->looms, name, strlen(name));
		if (!*owner)
			*owner = (void *)input;
		if (*owner == input || !copy->apart)
			return name;
		char *longer = format_string("%s.%td", name, input - copy->merge->inputs + 1);
		free(name);
		name = longer;
	}
}

/* Returns 0 if every alias is taken. */
static int process_id(struct copy *copy, const char *loom, int pid)
{
	char *own = format_string("%s/%d", loom, pid);
	int *alias = table_object_bytes(&copy->aliases, own, strlen(own), sizeof *alias);
	free(own);
	for (int64_t candidate = pid; !*alias && candidate <= INT_MAX; candidate += ALIAS_STEP) {
		char *key = format_string("%s/%d", loom, (int)candidate);
		void **taken = table_slot_bytes(&copy->processes, key, strlen(key));
		*alias = *taken ? 0 : (int)candidate;
		*taken = copy;
		free(key);
	}
	return *alias;
}

/* Changes the metadata to match. Returns NULL if there is no pid left. */
static char *place_stream(struct copy *copy, const struct input *input, const struct stream *stream,
			  cJSON *metadata)
{
	if (!stream->is_thread || !stream->loom || strchr(stream->loom, '/') || stream->pid <= 0)
		return format_string("stream.%zu", copy->places.count + 1);
	char *loom = loom_name(copy, input, stream);
	int pid = process_id(copy, loom, stream->pid);
	metadata_set(metadata, "ovni.loom", cJSON_CreateString(loom));
	metadata_set(metadata, "ovni.pid", cJSON_CreateNumber(pid));
	/* Paraver tells our processes apart by this. */
	if (stream->format && stream->app_id == stream->pid && stream->rank < 0)
		metadata_set(metadata, "ovni.app_id", cJSON_CreateNumber(pid));
	char *place =
		pid ? format_string("loom.%s/proc.%d/thread.%d", loom, pid, stream->tid) : NULL;
	free(loom);
	return place;
}

/* The file may have grown since the trace was opened; the rest is not wanted. */
static int copy_file(struct copy *copy, const struct stream *stream, uint64_t start, FILE *to)
{
	if (start >= stream->file_size)
		return 0;
	char *path = path_join(stream->directory, EVENTS_NAME);
	int fd = input_open(path, &(uint64_t){0}), result = fd < 0 ? input_fail(path, fd) : 0;
	for (uint64_t at = start; result == 0 && at < stream->file_size;) {
		static char buffer[256 * 1024];
		uint64_t left = stream->file_size - at;
		ssize_t count =
			pread(fd, buffer, left < sizeof buffer ? left : sizeof buffer, (off_t)at);
		if (count <= 0) {
			result = count ? fail_errno(path, "read") : fail(path, "shrank while read");
			break;
		}
		fwrite(buffer, 1, (size_t)count, to);
		at += (uint64_t)count;
		progress_update(copy->copied_bytes += (uint64_t)count);
	}
	if (fd >= 0)
		close(fd);
	free(path);
	return result;
}

/* A stream that starts too late for the emulator gets an empty record at the
 * trace's start. Returns how many of its own bytes that replaces. */
static size_t write_early_start(const struct merge *merge, const struct stream *stream,
				const struct host_clock *clock, FILE *to)
{
	if (!clock || stream->first_ns == INT64_MIN ||
	    (__int128)stream->first_ns - stream->clock_offset_ns + clock->offset_ns <=
		    (__int128)merge->start_ns + HOUR_NS)
		return 0;
	uint8_t start[STREAM_HEADER_SIZE + JUMBO_HEADER_SIZE + 1] = STREAM_HEADER;
	uint8_t *event = start + STREAM_HEADER_SIZE;
	record_finish(event, record_begin(event, RECORD_NOTHING),
		      (uint64_t)merge->start_ns - (uint64_t)clock->offset_ns);
	fwrite(start, 1, sizeof start, to);
	return STREAM_HEADER_SIZE;
}

static int write_files(struct copy *copy, const struct input *input, const struct stream *stream,
		       const char *place, const cJSON *metadata)
{
	char *name = path_join(place, METADATA_NAME), *text = json_to_exact_text(metadata, true);
	destination_append(copy->destination, name, text, strlen(text));
	free(text);
	free(name);

	name = path_join(place, EVENTS_NAME);
	FILE *events = destination_create(copy->destination, name);
	free(name);
	size_t start =
		write_early_start(copy->merge, stream, input->streams[stream->index].clock, events);
	int result = copy_file(copy, stream, start, events);
	start = start > stream->file_size ? start - stream->file_size : 0;
	if (stream->rest_size > start)
		fwrite(stream->rest + start, 1, stream->rest_size - start, events);
	fclose(events);
	return result;
}

static int write_stream(struct copy *copy, const struct input *input, const struct stream *stream)
{
	cJSON *metadata = cJSON_Parse(input->streams[stream->index].metadata);
	char *place = place_stream(copy, input, stream, metadata);
	int result = -ERANGE;
	if (place) {
		void **other = table_slot_bytes(&copy->places, place, strlen(place));
		result = *other ? fail(stream->directory, "has the same loom, pid and tid as %s",
				       ((const struct stream *)*other)->directory)
				: write_files(copy, input, stream, place, metadata);
		*other = (void *)stream;
	}
	free(place);
	cJSON_Delete(metadata);
	return result;
}

int streams_write(const struct merge *merge, struct destination *destination, bool apart)
{
	struct copy copy = {.merge = merge, .destination = destination, .apart = apart};
	uint64_t total_bytes = 0;
	for (size_t i = 0; i < merge->input_count; i++)
		total_bytes += merge->inputs[i].trace->total_bytes;
	progress_begin("copying", total_bytes);
	int result = 0;
	for (size_t i = 0; i < merge->input_count && result == 0; i++) {
		const struct input *input = &merge->inputs[i];
		for (size_t j = 0; j < input->trace->stream_count && result == 0; j++)
			result = write_stream(&copy, input, &input->trace->streams[j]);
		table_clear(&copy.aliases, free);
	}
	progress_end();
	table_clear(&copy.processes, NULL);
	table_clear(&copy.looms, NULL);
	table_clear(&copy.places, NULL);
	return result;
}
