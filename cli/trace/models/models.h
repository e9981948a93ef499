/* The event models of ovni 1.14.0, as data: which events exist, what they mean,
 * and which of them open and close a region. The rows are in the .def files. */
#pragma once

#include "writer/format/event.h"

struct model_info {
	/* The first byte of its MCVs, and its key under ovni.require. */
	char letter;
	const char *name, *version;
};

enum event_role {
	ROLE_POINT,
	/* Push and pop on the model's stack of regions. Marks, flushes, thread
	 * states and tasks have rules of their own, and count as points. */
	ROLE_ENTER,
	ROLE_LEAVE,
};

struct event_info {
	uint32_t mcv;
	enum event_role role;
	/* The other event of an ENTER and LEAVE pair. */
	uint32_t partner;
	/* Which of the model's stacks a pair uses: 1, or 2 for Nanos6's thread roles.
	 * With 0, the emulator does not match the pair. */
	int stack;
	/* Of a pair, the region: "MPI_Send". Of a point, a sentence in which each
	 * of these takes the next part of the payload: %i i32, %u u32, %l i64,
	 * %x u64 in hexadecimal, %s text up to a NUL. */
	const char *text;
};

extern const struct model_info model_table[];
extern const struct event_info event_table[];
extern const size_t model_count, event_table_size;

/* Each returns NULL if there is none. */
const struct model_info *model_find(char letter);
const struct model_info *model_find_name(const char *name);
const struct event_info *event_info_find(uint32_t mcv);
