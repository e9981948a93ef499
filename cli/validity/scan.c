#include "cli/validity/scan.h"
#include "cli/base/escape.h"
#include "cli/trace/fields.h"
#include "cli/trace/header.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

/* The rules look at no more of an event than PEEK_SIZE bytes. */
enum { WINDOW_SIZE = 128 * 1024, PEEK_SIZE = 1024 };

void fault_name_event(struct fault *fault, uint32_t mcv)
{
	char name[4 * 3 + 1];
	*escape_into(name, (const char *)&mcv, 3, false) = '\0';
	struct fault plain = *fault;
	refuse(fault, plain.rule, "%s: %s", name, plain.text);
}

static void add_loss(struct loss *loss, const uint8_t *event, size_t size)
{
	struct fields fields;
	if (size > PEEK_SIZE || fields_decode(&fields, event + JUMBO_HEADER_SIZE,
					      size - JUMBO_HEADER_SIZE, true) != RECORD_LOSS)
		return;
	loss_add(loss, &fields);
}

static bool refuse_clock(struct scan *scan, int64_t clock_ns)
{
	if (clock_ns < 0)
		return refuse(&scan->thread.fault, RULE_CLOCK,
			      "the clock, with its host's offset, is negative: %" PRId64, clock_ns);
	return refuse(&scan->thread.fault, RULE_CLOCK,
		      "the clock goes back from %" PRId64 " to %" PRId64 "%s", scan->last_ns,
		      clock_ns, scan->unordered_offset ? "; try 'ovnisort'" : "");
}

static void note_record(struct scan *scan, const uint8_t *event, size_t size)
{
	if (!event_is_jumbo(event) || size == JUMBO_HEADER_SIZE || !scan->has_records)
		return;
	if (event[JUMBO_HEADER_SIZE] == RECORD_LOSS)
		add_loss(&scan->loss, event, size);
	scan->has_ending |= event[JUMBO_HEADER_SIZE] == RECORD_END;
}

static bool take_event(struct scan *scan, const uint8_t *event, size_t size)
{
	uint32_t mcv = event_mcv(event);
	int64_t clock_ns = (int64_t)(event_clock(event) + (uint64_t)scan->clock_offset_ns);
	if (mcv == 0)
		return refuse(&scan->thread.fault, RULE_CUT_EVENT,
			      "zeros stand in place of an event");
	if (scan->stop_ns && clock_ns >= scan->stop_ns)
		return false;
	if (scan->unordered_offset && scan->skips_unordered && mcv != EVENT_UNORDERED_END) {
		scan->thread.declarations->models[event[1]] = true;
		return true;
	}
	if (!(clock_ns >= scan->last_ns || refuse_clock(scan, clock_ns)) ||
	    !thread_rules_take(&scan->thread, event, scan->valid_size)) {
		fault_name_event(&scan->thread.fault, mcv);
		return false;
	}
	scan->last_ns = clock_ns;
	if (mcv == EVENT_RECORD) {
		scan->unordered_offset = 0;
		note_record(scan, event, size);
	} else if (mcv == EVENT_UNORDERED_BEGIN) {
		scan->unordered_offset = scan->valid_size;
	} else if (mcv == EVENT_THREAD_START) {
		scan->has_ending = false;
	}
	return true;
}

/* The window holds the bytes from valid_size to `end`. Returns false after a fault. */
static bool take_window(struct scan *scan, const uint8_t *event, uint64_t end, uint64_t file_size)
{
	uint64_t stop = end == file_size ? end : end - PEEK_SIZE;
	while (scan->valid_size < stop) {
		uint64_t left = file_size - scan->valid_size;
		size_t size = left < JUMBO_HEADER_SIZE && event_is_jumbo(event) ? JUMBO_HEADER_SIZE
										: event_size(event);
		if (size > left)
			return refuse(&scan->thread.fault, RULE_CUT_EVENT,
				      "the last event is cut short: %" PRIu64 " of %zu bytes", left,
				      size);
		if (!take_event(scan, event, size))
			return false;
		if (scan->event_count++ == 0)
			scan->first_ns = scan->last_ns;
		scan->valid_size += size;
		if (scan->valid_size < stop)
			event += size;
	}
	return true;
}

static bool take_header(struct scan *scan, const uint8_t *header, uint64_t size)
{
	struct fault *fault = &scan->thread.fault;
	if (size < STREAM_HEADER_SIZE)
		return refuse(fault, RULE_CUT_EVENT,
			      size ? "the header is cut short" : "the file is empty");
	if (load_u64(header) == 0)
		return refuse(fault, RULE_CUT_EVENT, "zeros stand in place of the header");
	char *cause = stream_header_fault(header);
	bool is_sound = !cause || refuse(fault, RULE_HEADER, "%s", cause);
	free(cause);
	scan->valid_size = is_sound ? STREAM_HEADER_SIZE : 0;
	return is_sound;
}

int scan_file(struct scan *scan, int fd, uint64_t size)
{
	static uint8_t window[WINDOW_SIZE];
	for (bool goes_on = true; goes_on;) {
		uint64_t start = scan->valid_size;
		size_t wanted = size - start < WINDOW_SIZE ? size - start : WINDOW_SIZE;
		ssize_t count = wanted ? pread(fd, window, wanted, (off_t)start) : 0;
		if (count < 0)
			return -errno;
		/* The file has shrunk. */
		if ((size_t)count < wanted)
			size = start + count;
		goes_on = (start || take_header(scan, window, size)) &&
			  take_window(scan, window + (scan->valid_size - start), start + count,
				      size) &&
			  scan->valid_size < size;
	}
	return 0;
}
