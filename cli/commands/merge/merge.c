/* Opens the inputs, and publishes the output only once it has passed the check. */
#include "cli/commands/merge/merge.h"
#include "cli/base/json.h"
#include "cli/base/litter.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/commands/merge/copies.h"
#include "cli/recovery/recovery.h"
#include "cli/trace/survey.h"
#include "cli/validity/metadata_file.h"
#include "cli/validity/print.h"

#include <dirent.h>
#include <errno.h>
#include <libgen.h>

enum attempt { ATTEMPT_DONE, ATTEMPT_INVALID, ATTEMPT_FAILED };

static bool holds_anything(const char *path)
{
	DIR *directory = opendir(path);
	int count = 0;
	for (const struct dirent *entry; directory && count <= 2 && (entry = readdir(directory));)
		count += !name_is_litter(entry->d_name);
	if (directory)
		closedir(directory);
	return count > 2;
}

/* The tools take every stream below a directory, so none may lie in another. */
static int check_places(const char *output, const char *const *directories, size_t count)
{
	if (holds_anything(output))
		return fail(output, "exists and is not empty; remove it or choose another name");
	char *copy = copy_string(output), *parent = realpath(dirname(copy), NULL);
	char **paths = allocate_array(count, sizeof *paths);
	int result = 0;
	for (size_t i = 0; i < count && result == 0; i++) {
		const char *name = survey_default(directories[i]);
		if (!(paths[i] = realpath(name, NULL))) {
			result = fail_errno(name, "open the trace");
			break;
		}
		if (parent && path_is_under(parent, paths[i]))
			result = fail(output, "lies inside the trace %s; choose another place",
				      name);
		for (size_t j = 0; j < i && result == 0; j++)
			if (path_is_under(paths[i], paths[j]) || path_is_under(paths[j], paths[i]))
				result = fail(name, "holds the same streams as %s", directories[j]);
	}
	for (size_t i = 0; i < count; i++)
		free(paths[i]);
	free(paths);
	free(parent);
	free(copy);
	return result;
}

/* A stream that the opening goes on to skip leaves its index to the next. */
static int keep_metadata(void *context, struct stream *stream, const cJSON *metadata)
{
	struct input *input = context;
	struct input_stream *known = ARRAY_AT(input->streams, input->stream_count, stream->index);
	const char *boot_id = metadata_string(metadata, "ovnitrace.boot_id");
	free(known->metadata);
	free(known->boot_id);
	known->metadata = json_to_exact_text(metadata, false);
	known->boot_id = copy_string(boot_id ? boot_id : "");
	return 0;
}

static void close_input(struct input *input)
{
	for (size_t i = 0; i < input->stream_count; i++) {
		free(input->streams[i].metadata);
		free(input->streams[i].boot_id);
	}
	free(input->streams);
	table_clear(&input->clocks, NULL);
	trace_close(input->trace);
}

static void report_invalid(const struct destination *destination, const struct verdict *verdict)
{
	struct problem problem = verdict->problems[0];
	problem.is_repairable = false;
	problem.path += strlen(destination->staging);
	problem.path += *problem.path == '/';
	char *text = problem_describe(&problem);
	fail(destination->name, "not written, as it would not be valid: %s", text);
	free(text);
}

static enum attempt attempt(const struct merge *merge, const char *output, bool apart)
{
	struct destination *destination = destination_open(output, true);
	if (!destination)
		return ATTEMPT_FAILED;
	struct verdict verdict = {0};
	clocks_write(merge, destination);
	int result = streams_write(merge, destination, apart);
	if (result == 0)
		result = repair_copy(destination->staging);
	if (result == 0)
		result = check_trace(destination->staging, &verdict);
	bool is_invalid = result == -ERANGE || (result == 0 && verdict.problem_count);
	if (result == 0 && is_invalid && apart)
		report_invalid(destination, &verdict);
	verdict_free(&verdict);
	if (result == 0 && !is_invalid) {
		names_write(merge, destination);
		return destination_commit(destination) == 0 ? ATTEMPT_DONE : ATTEMPT_FAILED;
	}
	destination_discard(destination);
	return is_invalid ? ATTEMPT_INVALID : ATTEMPT_FAILED;
}

int merge_traces(const char *output, const char *const *directories, size_t count, bool aligns)
{
	if (check_places(output, directories, count) < 0)
		return EXIT_TROUBLE;
	struct merge merge = {.inputs = allocate_array(count, sizeof *merge.inputs)};
	bool is_open = true;
	while (is_open && merge.input_count < count) {
		struct input *input = &merge.inputs[merge.input_count];
		input->trace = trace_open(directories[merge.input_count++],
					  &(struct trace_options){.is_part = true,
								  .as_stored = true,
								  .visit = keep_metadata,
								  .context = input});
		is_open = input->trace;
	}

	enum attempt result = ATTEMPT_FAILED;
	if (is_open && copies_refuse(&merge) == 0) {
		clocks_find(&merge, aligns);
		/* Two runs on one host may disagree about its CPUs, or on having ranks. */
		result = merge.clock_count && count > 1 ? attempt(&merge, output, false)
							: ATTEMPT_INVALID;
		if (result == ATTEMPT_INVALID)
			result = attempt(&merge, output, true);
	}
	clocks_free(&merge);
	for (size_t i = 0; i < merge.input_count; i++)
		close_input(&merge.inputs[i]);
	free(merge.inputs);
	return result == ATTEMPT_DONE	   ? EXIT_HOLDS
	       : result == ATTEMPT_INVALID ? EXIT_DOES_NOT_HOLD
					   : EXIT_TROUBLE;
}
