/* The Common Trace Format. Versions 1.8 and 2 have the same stream files, which
 * ctf.c writes; each has its own metadata, written last, for the event classes
 * that turned up. */
#pragma once

#include "cli/formats/timeline.h"

enum {
	CTF_FREQUENCY = 1000000000,
	CTF_UUID_SIZE = 16,
	CTF_COMPACT_TIME_BITS = 27,
	CTF_EXTENDED_ID = 31
};

/* A field holds an i64, a u64, a string, or the u32 id of a call's label. */
enum ctf_type {
	CTF_INTEGER = VALUE_INTEGER,
	CTF_ADDRESS = VALUE_ADDRESS,
	CTF_TEXT = VALUE_TEXT,
	CTF_CALL,
};

struct ctf_field {
	const char *name;
	enum ctf_type type;
};

/* Calls differ in which values they have, so several classes share a name. */
struct ctf_class {
	uint32_t id;
	const char *name;
	struct ctf_field *fields;
	size_t field_count;
};

struct ctf_schema {
	uint8_t uuid[CTF_UUID_SIZE];
	/* Of struct ctf_class, in the order of their ids. */
	struct table classes;
	/* Of struct label; those of SPAN_CALL name the values of CTF_CALL. */
	const struct table *labels;
	/* 0 if unknown. */
	int64_t wall_origin_ns;
};

typedef void ctf_metadata_writer(FILE *file, const struct ctf_schema *schema);

int ctf_write(struct export_job *job, ctf_metadata_writer *write_metadata);
