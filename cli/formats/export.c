#include "cli/formats/export.h"
#include "cli/base/memory.h"

#include <errno.h>

int export_open_trace(struct export_job *job, const struct trace_options *options)
{
	job->trace = trace_open(job->trace_directory, options);
	if (!job->trace)
		return -EINVAL;
	/* An imported trace counts as an earlier output, so it could be replaced. */
	char *directory = realpath(job->trace->directory, NULL), *output = job->destination->path;
	bool is_input = directory && output && strcmp(directory, output) == 0;
	free(directory);
	if (is_input)
		return fail(job->destination->name, "is the trace that is being exported");
	return filter_start(&job->filter, job->trace, false);
}

int64_t export_wall_origin_ns(const struct trace *trace)
{
	for (size_t i = 0; i < trace->stream_count; i++)
		if (trace->streams[i].wall_offset_ns)
			return (int64_t)((uint64_t)trace->streams[i].wall_offset_ns +
					 (uint64_t)trace->start_ns);
	return 0;
}
