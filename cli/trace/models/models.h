/* The event models of ovni 1.14.0, as data: which events exist, what they mean, and
 * what they do to the states of a thread. The rows are in the .def files. */
#pragma once

#include "writer/format/event.h"

/* The values of the thread's own channel. */
enum run_state { RUN_NEW, RUN_RUNNING, RUN_PAUSED, RUN_DEAD, RUN_COOLING, RUN_WARMING };

/* Sets of those. */
enum run_states {
	WHILE_RUNNING = 1 << RUN_RUNNING,
	WHILE_ACTIVE = WHILE_RUNNING | 1 << RUN_COOLING | 1 << RUN_WARMING,
	WHILE_ALWAYS = WHILE_ACTIVE | 1 << RUN_NEW | 1 << RUN_PAUSED | 1 << RUN_DEAD,
};

static inline bool run_state_is_in(enum run_state state, enum run_states states)
{
	return states >> state & 1;
}

enum channel_id {
#define CHANNEL(name, ...) ON_##name,
#include "cli/trace/models/channels.def"
#undef CHANNEL
	MODEL_CHANNEL_COUNT,
	ON_FIRST_RUNTIME = ON_NOSV,
};

struct channel_info {
	char model;
	int paraver_type;
	enum run_states shown;
	const char *title;
};

struct model_info {
	/* Its key under ovni.require, and the first byte of its MCVs. */
	const char *name, *version;
	char letter;
	/* A state may lie directly inside another of its kind. */
	bool repeats;
	/* When its events may come. */
	enum run_states allowed;
	/* Where a running task is a state of a subsystem too, and its value there; else 0. */
	enum channel_id body_channel;
	int body_value;
};

enum event_role {
	/* Marks, flushes and affinity have rules of their own, and count as points. */
	ROLE_POINT,
	/* Push and pop. */
	ROLE_ENTER,
	ROLE_LEAVE,
	/* Replaces the channel's state. */
	ROLE_SET,
	/* The rest are about tasks. These two make a type, and a task of one. */
	ROLE_TYPE,
	ROLE_CREATE,
	ROLE_RUN,
	ROLE_FINISH,
	ROLE_SUSPEND,
	ROLE_RESUME,
	/* Begin and end shared work, which has a type and no task. */
	ROLE_SHARE,
	ROLE_UNSHARE,
};

struct event_info {
	uint32_t mcv;
	enum event_role role;
	/* The other event of an ENTER and LEAVE pair. */
	uint32_t partner;
	/* Of all but points. */
	enum channel_id channel;
	/* Of a pair or a SET: the state's value in Paraver, and its name or NULL for none. */
	int value;
	const char *state;
	/* Of a pair, the state: "MPI_Send". Otherwise a sentence in which each
	 * of these takes the next part of the payload: %i i32, %u u32, %l i64,
	 * %x u64 in hexadecimal, %s text up to a NUL. */
	const char *text;
};

#define TASK_BODY_STATE "task body"

extern const struct model_info model_table[];
extern const struct channel_info channel_table[MODEL_CHANNEL_COUNT];
extern const struct event_info event_table[];
extern const size_t model_count, event_table_size;

/* Each returns NULL if there is none. */
const struct model_info *model_find(char letter);
const struct model_info *model_find_name(const char *name);
const struct event_info *event_info_find(uint32_t mcv);
/* The SET that a channel starts with, as a thread does with "running". */
const struct event_info *channel_default(enum channel_id channel);

/* The label in the payload of a TYPE, which has its 4 bytes of id at least. Free it. */
char *task_type_label(const uint8_t *payload, size_t size);
