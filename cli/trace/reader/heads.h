/* The first word and the size of the events that a call leaves, for loops that
 * read them where they lie. */
#pragma once

#include "writer/format/event.h"
#include "writer/format/record.h"

enum {
	MARK_PAYLOAD_SIZE = MARK_EVENT_SIZE - EVENT_HEADER_SIZE,
	PUSH_HEAD = EVENT_HEAD(EVENT_MARK_PUSH, MARK_PAYLOAD_SIZE),
	POP_HEAD = EVENT_HEAD(EVENT_MARK_POP, MARK_PAYLOAD_SIZE),
	SHORT_RECORD_HEAD = EVENT_HEAD(EVENT_RECORD, sizeof(struct short_call)),
	JUMBO_RECORD_HEAD = EVENT_HEAD(EVENT_RECORD, sizeof(uint32_t)) | JUMBO_FLAG,
	SHORT_RECORD_SIZE = EVENT_HEADER_SIZE + sizeof(struct short_call),
};
