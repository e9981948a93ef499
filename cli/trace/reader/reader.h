/* The events of a trace, merged in time order. Memory and descriptors stay
 * bounded whatever the number of events and streams. */
#pragma once

#include "cli/trace/trace.h"
#include "writer/format/event.h"

struct event {
	struct stream *stream;
	/* Of the event's first byte, in stream.obs. */
	uint64_t offset;
	/* With the host's clock offset added. */
	int64_t clock_ns;
	uint32_t mcv;
	bool is_jumbo;
	/* Of a jumbo: the data after its length. Valid until the next event. */
	const uint8_t *payload;
	size_t payload_size;
};

struct reader;

struct reader *reader_open(struct trace *trace);
/* For a caller that needs no order between streams: one after the other. */
struct reader *reader_open_unordered(struct trace *trace);
/* Reads one stream alone. */
struct reader *reader_open_stream(struct stream *stream);
void reader_close(struct reader *reader);

/* Of a followed trace: `idle` runs whenever the reader is about to wait. */
void reader_on_idle(struct reader *reader, void (*idle)(void *context), void *context);

/* Returns 1 with the next event, 0 at the end, or a negative errno after
 * printing the file, offset and cause. A clock that steps back is passed on. */
int reader_next(struct reader *reader, struct event *event);
