/* The values of a call as typed pairs, under the same keys in every format. */
#pragma once

#include "cli/base/table.h"
#include "cli/replay/replay.h"

/* Keys are the tags of writer/format/fields.def, and these. */
enum {
	KEY_FILE = FIELD_LIMIT,
	KEY_TO_FILE,
	KEY_ERROR,
	KEY_WAITED,
	KEY_VALUE,
	KEY_PROGRAM,
	KEY_LIMIT,
};

enum value_type { VALUE_INTEGER, VALUE_ADDRESS, VALUE_TEXT };

struct value {
	int key;
	enum value_type type;
	int64_t number;
	/* Valid UTF-8. */
	const char *text;
	/* Dense from 1 for a text that is likely to recur, else 0. */
	size_t text_id;
};

enum { RECENT_SITE_BITS = 8 };

/* A zeroed struct is ready. The items last until values_clear(). */
struct values {
	struct value items[KEY_LIMIT];
	size_t count;
	/* Texts by the address of the file, place or stack that they describe. */
	struct table known_texts;
	/* A cache: finding the user's line costs more than the rest of a call. */
	struct recent_site {
		struct site site;
		/* A stack may be recorded after its first use. */
		size_t frame_count;
		const struct known_text *known;
	} recent_sites[1 << RECENT_SITE_BITS];
};

/* "fd", "result", … */
const char *value_key_name(int key);

void values_add_number(struct values *values, int key, int64_t number);
void values_add_text(struct values *values, int key, const char *string);
/* What the trace holds, but for addresses of code. */
void values_add_recorded(struct values *values, const struct call *call);
/* What follows from that: the files, the error's name, the site and the stack. */
void values_add_derived(struct values *values, const struct call *call);
void values_clear(struct values *values);
void values_free(struct values *values);
