/* Takes from a stream.json what the readers need. Judging it is for `check`. */
#include "cli/base/input.h"
#include "cli/base/memory.h"
#include "cli/trace/members.h"
#include "cli/trace/models/models.h"
#include "cli/trace/offsets.h"
#include "cli/trace/scan.h"
#include "cli/trace/survey.h"
#include "writer/format/record.h"

#include <errno.h>
#include <limits.h>

enum { METADATA_VERSION = 3 };

/* Streams should agree; where they do not, the first one counts. */
static void take_mark_type(struct trace *trace, const cJSON *declaration)
{
	int64_t number;
	const char *title = metadata_string(declaration, "title");
	if (!title || !metadata_parse_number(declaration->string, &number) || number < 0 ||
	    number >= MARK_TYPE_LIMIT)
		return;
	struct mark_type *type = &trace->mark_types[number];
	if (!type->title) {
		const char *channel = metadata_string(declaration, "chan_type");
		type->title = copy_string(title);
		type->is_stack = channel && strcmp(channel, "stack") == 0;
		type->labels = allocate(sizeof *type->labels);
	}
	const cJSON *labels = metadata_item(declaration, "labels");
	for (const cJSON *label = labels ? labels->child : NULL; label; label = label->next) {
		if (!cJSON_IsString(label) || !metadata_parse_number(label->string, &number))
			continue;
		void **slot = table_slot(type->labels, (uint64_t)number);
		if (!*slot)
			*slot = copy_string(label->valuestring);
	}
}

static void take_members(struct trace *trace, struct stream *stream, const cJSON *metadata)
{
	const cJSON *ovni = metadata_item(metadata, "ovni"),
		    *ours = metadata_item(metadata, "ovnitrace");
	const char *part = metadata_string(ovni, "part"), *loom = metadata_string(ovni, "loom");
	stream->is_thread = part && strcmp(part, "thread") == 0;
	stream->loom = loom ? table_intern(&trace->scan->looms, loom, strlen(loom)) : NULL;
	stream->pid = metadata_integer_or(ovni, "pid", 0);
	stream->tid = metadata_integer_or(ovni, "tid", 0);
	stream->app_id = metadata_integer_or(ovni, "app_id", 0);
	stream->rank = metadata_integer_or(ovni, "rank", -1);
	stream->rank_count = metadata_integer_or(ovni, "nranks", 0);
	stream->finished = metadata_integer_or(ovni, "finished", 0) == 1;
	stream->format = metadata_integer_or(ours, "format", 0);
	stream->clock_offset_ns = stream->loom ? offsets_of_loom(trace, stream->loom) : 0;
	int64_t wall_offset_ns;
	if (!metadata_parse_number(metadata_string(ours, "wall_offset_ns"), &wall_offset_ns) ||
	    __builtin_sub_overflow(wall_offset_ns, stream->clock_offset_ns,
				   &stream->wall_offset_ns))
		stream->wall_offset_ns = 0;

	const cJSON *require = metadata_item(ovni, "require");
	for (const cJSON *item = cJSON_IsObject(require) ? require->child : NULL; item;
	     item = item->next)
		if (model_find_name(item->string))
			trace->models[(uint8_t)model_find_name(item->string)->letter] = true;
	const cJSON *types = metadata_item(ovni, "mark");
	for (const cJSON *type = types ? types->child : NULL; type; type = type->next)
		take_mark_type(trace, type);
}

static int take_metadata(struct trace *trace, struct stream *stream, const char *path,
			 const cJSON *metadata)
{
	const struct trace_options *options = &trace->scan->options;
	take_members(trace, stream, metadata);
	int result = options->visit ? options->visit(options->context, stream, metadata) : 0;
	if (result != 0)
		return result < 0 ? result : -EINVAL;
	int version = metadata_integer_or(metadata, "version", INT_MIN);
	if (version == INT_MIN)
		return fail(
			path,
			"has no \"version\" number, so it is not the metadata of an ovni stream");
	if (version != METADATA_VERSION)
		return fail(path, "is of version %d; only version %d can be read", version,
			    METADATA_VERSION);
	if (stream->format > FORMAT_VERSION)
		return fail(path, "holds records of format %d, which need a newer ovnitrace",
			    stream->format);
	return 0;
}

static int parse_and_take(struct trace *trace, struct stream *stream, const char *path,
			  const char *text, size_t size, bool may_be_half_made)
{
	size_t end;
	cJSON *metadata = metadata_from_text(text, size, &end);
	int result;
	if (metadata)
		result = take_metadata(trace, stream, path, metadata);
	else if (may_be_half_made)
		result = 1;
	else if (size == 0)
		result = fail(path, "is empty; try 'ovnitrace repair'");
	else
		result = fail(path, "is not valid JSON at byte %zu", end);
	cJSON_Delete(metadata);
	return result;
}

int metadata_load(struct trace *trace, struct stream *stream, const struct found_stream *found)
{
	char *path = format_string("%s/" METADATA_NAME, stream->directory), *text;
	bool may_be_half_made = found->process_is_alive || trace->is_followed;
	size_t size;
	int result;
	if (found->metadata) {
		result = parse_and_take(trace, stream, path, found->metadata,
					strlen(found->metadata), false);
	} else if ((result = input_read(path, TEXT_FILE_LIMIT, &text, &size)) == 0) {
		result = parse_and_take(trace, stream, path, text, size, may_be_half_made);
		free(text);
	} else if (result == -EFBIG) {
		result = fail(path, "is larger than the limit of %d MiB", TEXT_FILE_LIMIT >> 20);
	} else {
		result = result == -ENOENT && may_be_half_made ? 1 : input_fail(path, result);
	}
	free(path);
	return result;
}
