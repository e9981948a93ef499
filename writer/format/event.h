/* The bytes of an ovni event, as stream.obs holds them: a flag byte, three
 * bytes of model, category and value (MCV), a clock, and a payload.
 * Nothing here allocates or calls the system. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define STREAM_HEADER "ovni\1\0\0\0"
#define MCV(model, category, value) \
	((uint32_t)(model) | (uint32_t)(category) << 8 | (uint32_t)(value) << 16)

enum {
	STREAM_HEADER_SIZE = 8,
	EVENT_HEADER_SIZE = 12,
	EVENT_PAYLOAD_LIMIT = 16,
	JUMBO_FLAG = 0x10,
	JUMBO_HEADER_SIZE = 16,
	MARK_EVENT_SIZE = 24,
	/* Types below this one belong to the traced program. */
	MARK_TYPE_CALL = 90,
	VIRTUAL_CPU = -1,
	/* A reused pid or tid is stored plus a multiple of this. */
	ALIAS_STEP = 1 << 22,
};

enum {
	EVENT_THREAD_START = MCV('O', 'H', 'x'),
	EVENT_THREAD_END = MCV('O', 'H', 'e'),
	EVENT_THREAD_CREATE = MCV('O', 'H', 'C'),
	EVENT_COOL = MCV('O', 'H', 'c'),
	EVENT_PAUSE = MCV('O', 'H', 'p'),
	EVENT_WARM = MCV('O', 'H', 'w'),
	EVENT_RESUME = MCV('O', 'H', 'r'),
	EVENT_MARK_PUSH = MCV('O', 'M', '['),
	EVENT_MARK_POP = MCV('O', 'M', ']'),
	EVENT_MARK_SET = MCV('O', 'M', '='),
	EVENT_FLUSH_BEGIN = MCV('O', 'F', '['),
	EVENT_FLUSH_END = MCV('O', 'F', ']'),
	EVENT_AFFINITY = MCV('O', 'A', 's'),
	EVENT_SWITCH_OUT = MCV('K', 'C', 'O'),
	EVENT_SWITCH_IN = MCV('K', 'C', 'I'),
	EVENT_UNORDERED_BEGIN = MCV('O', 'U', '['),
	EVENT_UNORDERED_END = MCV('O', 'U', ']'),
	/* With a payload, this event carries a record (see record.h). */
	EVENT_RECORD = MCV('O', 'U', ']'),
};

static inline uint32_t load_u32(const void *from)
{
	uint32_t value;
	memcpy(&value, from, sizeof value);
	return value;
}

static inline uint64_t load_u64(const void *from)
{
	uint64_t value;
	memcpy(&value, from, sizeof value);
	return value;
}

static inline uint32_t event_mcv(const uint8_t *event)
{
	return load_u32(event) >> 8;
}

static inline uint64_t event_clock(const uint8_t *event)
{
	return load_u64(event + 4);
}

static inline bool event_is_jumbo(const uint8_t *event)
{
	return event[0] & JUMBO_FLAG;
}

/* Reads one byte of a plain event, and JUMBO_HEADER_SIZE of a jumbo. */
static inline size_t event_size(const uint8_t *event)
{
	if (event_is_jumbo(event))
		return JUMBO_HEADER_SIZE + (size_t)load_u32(event + EVENT_HEADER_SIZE);
	size_t code = event[0] & 0x0f;
	return EVENT_HEADER_SIZE + code + (code != 0);
}

/* The first four bytes of a plain event; `payload_size` is 0, or 2 to 16. */
#define EVENT_HEAD(mcv, payload_size) \
	((uint32_t)(mcv) << 8 | (uint32_t)((payload_size) ? (payload_size)-1 : 0))

/* Each event_put function writes at `to` and returns the end of what it wrote. */
static inline uint8_t *event_put(uint8_t *to, uint32_t mcv, uint64_t clock_ns, const void *payload,
				 size_t payload_size)
{
	uint32_t head = EVENT_HEAD(mcv, payload_size);
	memcpy(to, &head, sizeof head);
	memcpy(to + 4, &clock_ns, sizeof clock_ns);
	if (payload_size)
		memcpy(to + EVENT_HEADER_SIZE, payload, payload_size);
	return to + EVENT_HEADER_SIZE + payload_size;
}

/* The caller writes the `data_size` bytes that follow. */
static inline uint8_t *event_put_jumbo_header(uint8_t *to, uint32_t mcv, uint64_t clock_ns,
					      uint32_t data_size)
{
	uint8_t *end = event_put(to, mcv, clock_ns, &data_size, sizeof data_size);
	to[0] |= JUMBO_FLAG;
	return end;
}

static inline uint8_t *event_put_mark(uint8_t *to, uint32_t mcv, uint64_t clock_ns, int64_t value,
				      int32_t type)
{
	struct __attribute__((packed)) {
		int64_t value;
		int32_t type;
	} mark = {value, type};
	return event_put(to, mcv, clock_ns, &mark, sizeof mark);
}

static inline uint8_t *event_put_thread_start(uint8_t *to, uint64_t clock_ns, int32_t cpu,
					      int32_t creator_tid, uint64_t tag)
{
	struct {
		int32_t cpu, creator_tid;
		uint64_t tag;
	} start = {cpu, creator_tid, tag};
	return event_put(to, EVENT_THREAD_START, clock_ns, &start, sizeof start);
}
