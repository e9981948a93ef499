/* The trace format of Heph, version 0.1.0: a run of packets, each a u32 magic and
 * a u32 size of the whole packet. Numbers are big-endian; a string is a u16 size
 * and its bytes. The export and the import share these definitions. */
#pragma once

#include "cli/base/buffer.h"
#include "cli/trace/fields.h"

/* An option's name, then its value. */
#define HEPH_OPTION_MAGIC 0x75D11D4DU
/* As struct heph_event; then attributes, each a name, a type and a value. */
#define HEPH_EVENT_MAGIC 0xC1FC1FB7U

enum heph_type {
	HEPH_UNSIGNED = 1,
	HEPH_SIGNED = 2,
	HEPH_DOUBLE = 3,
	HEPH_STRING = 4,
	/* Added to another type: a u16 count, and that many values. */
	HEPH_ARRAY = 0x80,
};

struct heph_event {
	uint32_t stream, counter;
	uint64_t substream, start_ns, end_ns;
	struct text description;
};

/* How the export uses substreams. Each thread has one event in the second, with
 * this description and the attributes pid, tid, name and program. */
enum { HEPH_CALLS, HEPH_LIFE, HEPH_OTHER };
#define HEPH_THREAD_DESCRIPTION "ovni thread"

/* Each begins a packet in an empty buffer; heph_end_packet() completes it. */
void heph_begin_epoch(struct buffer *packet, uint64_t epoch_ns);
void heph_begin_event(struct buffer *packet, const struct heph_event *event);
void heph_end_packet(struct buffer *packet);

/* The value follows, through buffer_add_big() or heph_add_string(). */
void heph_begin_attribute(struct buffer *packet, const char *name, int type);
/* Cuts a string that is too long, between two characters. */
void heph_add_string(struct buffer *packet, const char *bytes, size_t size);
