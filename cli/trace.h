/* An opened ovni trace: its streams and their metadata. Any ovni trace opens,
 * sealed or not, and opening changes nothing on disk. */
#pragma once

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MARK_TYPE_LIMIT = 100 };

struct stream {
	/* Position in trace->streams, which is in path order, as the emulator's is. */
	size_t index;
	/* For messages, and the same relative to the trace. */
	char *directory, *relative_directory;
	/* From stream.json: NULL, 0 or (rank) -1 where missing. The ids may be
	 * aliases; see ALIAS_STEP. */
	const char *loom;
	int pid, tid, app_id, rank, rank_count;
	bool is_thread, finished;
	/* ovnitrace.format; 0 in a stream that another library wrote. */
	int format;
	/* From clock-offsets.txt. Events come with it already added. */
	int64_t clock_offset_ns;
	/* Wall time since 1970 less the corrected clock; 0 if unknown. */
	int64_t wall_offset_ns;
	/* The events are the first `file_size` bytes of stream.obs, then `rest`,
	 * which only a stream read from its ring has (see writer/unsealed.h). */
	uint64_t file_size;
	uint8_t *rest;
	size_t rest_size, closing_size;
	bool from_ring, process_is_alive;
};

struct mark_type {
	/* NULL if no stream declares the type. */
	char *title;
	bool is_stack;
	struct table *labels;
};

struct trace {
	char *directory;
	struct stream *streams;
	size_t stream_count;
	struct mark_type mark_types[MARK_TYPE_LIMIT];
	uint64_t total_bytes;
	/* The earliest corrected clock at which a thread starts; 0 without events. */
	int64_t start_ns;
};

/* Sees each stream's parsed stream.json, which is not kept: a trace may have
 * 100,000 of them. A result other than 0 fails the opening. */
typedef int metadata_visitor(void *context, struct stream *stream, const cJSON *metadata);

struct trace_options {
	/* Take the files as the stock tools would: ignore the rings. */
	bool files_only;
	metadata_visitor *visit;
	void *context;
};

/* A NULL `directory` is $OVNI_TRACEDIR, else ./ovni; `options` may be NULL.
 * Prints the cause and returns NULL on failure, also if there is no stream. */
struct trace *trace_open(const char *directory, const struct trace_options *options);
void trace_close(struct trace *trace);

/* NULL if the value has no label. */
const char *trace_mark_label(const struct trace *trace, int type, int64_t value);
