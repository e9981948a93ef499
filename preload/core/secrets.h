/* Keeps credentials out of the trace: those that their form gives away, and the values
 * of variables whose name does. Part of the event path. */
#pragma once

#include "preload/base/call_values.h"

#include <alloca.h>

/* Remembers the secret values of an environment, which may be a bad pointer. */
void secrets_learn(char *const *environment);

/* Bytes that secrets_hide() needs; 0 if the texts have nothing to hide. */
size_t secrets_room(struct field_list *fields);
void secrets_hide(struct field_list *fields, char *room);

/* Points the list at masked copies of its texts, which last until the caller returns. */
#define HIDE_SECRETS(fields) \
	do { \
		size_t room = (fields)->tags & TEXT_TAG_BITS ? secrets_room(fields) : 0; \
		if (room) \
			secrets_hide(fields, alloca(room)); \
	} while (0)

#define TEXT_TAG_BITS (FIRST_TEXT_FIELD * 0x0101010101010101ULL)
