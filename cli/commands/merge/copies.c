#include "cli/commands/merge/copies.h"
#include "cli/base/memory.h"
#include "writer/format/record.h"

#include <inttypes.h>

/* On one boot, no two threads of one id start in the same nanosecond. Other
 * writers name no boot, and may count from 0, so more has to agree. */
static char *identify(const struct stream *stream, const char *boot_id)
{
	uint64_t start_ns = (uint64_t)stream->first_ns - (uint64_t)stream->clock_offset_ns;
	return format_string("%d %d %" PRIu64 " %" PRIu64 " %s", stream->pid % ALIAS_STEP,
			     stream->tid, start_ns, *boot_id ? 0 : stream->file_size,
			     *boot_id || !stream->loom ? boot_id : stream->loom);
}

int copies_refuse(const struct merge *merge)
{
	struct table holders = {0};
	int result = 0;
	for (size_t i = 0; i < merge->input_count && result == 0; i++) {
		const struct input *input = &merge->inputs[i];
		for (size_t j = 0; j < input->trace->stream_count && result == 0; j++) {
			const struct stream *stream = &input->trace->streams[j];
			if (stream->first_ns == INT64_MIN)
				continue;
			char *key = identify(stream, input->streams[j].boot_id);
			void **holder = table_slot_bytes(&holders, key, strlen(key));
			const struct trace *other = *holder;
			if (other && other != input->trace)
				result = fail(input->trace->directory,
					      "holds the same streams as %s, such as %s",
					      other->directory, stream->relative_directory);
			*holder = input->trace;
			free(key);
		}
	}
	table_clear(&holders, NULL);
	return result;
}
