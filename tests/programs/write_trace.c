/* Writes the trace that standard input describes, so that tests can have events
 * in an order that a real run gives only by chance.
 *
 *	stream PID TID [LOOM [RANK RANKS]]   later lines go to this stream
 *	at NS                   the clock; each line then takes 1,000 ns
 *	start, end              OHx and OHe
 *	event MCV [HEX]         any event; `jumbo` likewise
 *	enter CALL              a call opens
 *	leave CALL KEY=VALUE…   it closes, with these fields
 *	call CALL KEY=VALUE…    both
 *	short CALL FD SIZE RESULT [TIMES]   both, with a record in short form
 *	record KIND KEY=VALUE…  a record of that number
 *
 * Keys are those of writer/format/fields.def. In a text, %XX is any byte. */
// flags: calls/table.c
#include "calls/table.h"
#include "check.h"
#include "writer/format/record.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static const char *const keys[FIELD_LIMIT] = {
#define FIELD(tag, name, key, format) [tag] = (key),
#include "writer/format/fields.def"
};

static FILE *events;
static uint64_t clock_ns = 1000000000;
static uint8_t buffer[1 << 16];

static char *word(void)
{
	return strtok(NULL, " \n");
}

static long long number(long long absent)
{
	const char *text = word();
	return text ? strtoll(text, NULL, 0) : absent;
}

static void put(const uint8_t *end)
{
	CHECK(events && fwrite(buffer, (size_t)(end - buffer), 1, events) == 1);
}

static void open_stream(const char *trace)
{
	int pid = (int)number(0), tid = (int)number(0);
	const char *loom = word();
	loom = loom ? loom : "host";
	int rank = (int)number(-1), rank_count = (int)number(0);
	char path[PATH_MAX], ranks[64] = "";
	if (rank >= 0)
		snprintf(ranks, sizeof ranks, "\"rank\":%d,\"nranks\":%d,", rank, rank_count);
	int length = snprintf(path, PATH_MAX / 2, "%s/loom.%s/proc.%d/thread.%d/", trace, loom, pid,
			      tid);
	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	snprintf(path + length, PATH_MAX / 2, "stream.json");
	FILE *metadata = fopen(path, "w");
	CHECK(metadata);
	fprintf(metadata,
		"{\"version\":3,\"ovni\":{\"part\":\"thread\",\"tid\":%d,\"pid\":%d,\"loom\":\"%"
		"s\","
		"%s\"app_id\":1,\"lib\":{\"version\":\"1.14.0\",\"commit\":\"test\"},\"finished\":"
		"1,"
		"\"require\":{\"ovni\":\"1.1.0\",\"mpi\":\"1.0.0\"},"
		"\"loom_cpus\":[{\"index\":0,\"phyid\":0}],"
		"\"mark\":{\"90\":{\"title\":\"call\",\"chan_type\":\"stack\"}}},"
		"\"ovnitrace\":{\"format\":1}}\n",
		tid, pid, loom, ranks);
	CHECK(fclose(metadata) == 0);

	snprintf(path + length, PATH_MAX / 2, "stream.obs");
	CHECK(!events || fclose(events) == 0);
	CHECK((events = fopen(path, "a")));
	if (ftell(events) == 0)
		fwrite(STREAM_HEADER, STREAM_HEADER_SIZE, 1, events);
}

static char hex_byte(const char *digits)
{
	return (char)strtol((char[]){digits[0], digits[1], '\0'}, NULL, 16);
}

static void put_event(bool is_jumbo)
{
	const char *name = word();
	CHECK(name && strlen(name) == 3);
	const char *hex = word();
	char payload[sizeof buffer / 2];
	size_t size = 0;
	for (; hex && *hex; hex += 2)
		payload[size++] = hex_byte(hex);
	uint32_t mcv = MCV(name[0], name[1], name[2]);
	if (is_jumbo)
		put(mempcpy(event_put_jumbo_header(buffer, mcv, clock_ns, (uint32_t)size), payload,
			    size));
	else
		put(event_put(buffer, mcv, clock_ns, payload, size));
}

static size_t unescape(char *text)
{
	size_t size = 0;
	for (const char *from = text; *from; size++) {
		bool is_escape = *from == '%';
		text[size] = is_escape ? hex_byte(from + 1) : *from;
		from += is_escape ? 3 : 1;
	}
	return size;
}

static void put_record(enum record_kind kind)
{
	uint8_t *end = record_begin(buffer, kind);
	for (char *key; (key = word());) {
		char *value = strchr(key, '=');
		CHECK(value);
		*value++ = '\0';
		int tag = 0;
		while (tag < FIELD_LIMIT && (!keys[tag] || strcmp(keys[tag], key) != 0))
			tag++;
		CHECK(tag < FIELD_LIMIT);
		if (tag < FIRST_TEXT_FIELD)
			end = record_put_number(end, tag, strtoll(value, NULL, 0));
		else
			end = record_put_text(end, tag, value, unescape(value));
	}
	put(record_finish(buffer, end, clock_ns));
}

static int call_id(void)
{
	const char *name = word();
	CHECK(name && call_find(name, strlen(name)) > 0);
	return call_find(name, strlen(name));
}

static void put_mark(uint32_t mcv, int id)
{
	put(event_put_mark(buffer, mcv, clock_ns, id, MARK_TYPE_CALL));
}

static void put_call(bool enters, bool leaves)
{
	int id = call_id();
	if (enters)
		put_mark(EVENT_MARK_PUSH, id);
	clock_ns += enters && leaves ? 500 : 0;
	if (leaves) {
		put_record(RECORD_CALL);
		put_mark(EVENT_MARK_POP, id);
	}
	clock_ns -= enters && leaves ? 500 : 0;
}

static void put_short_calls(void)
{
	int id = call_id();
	struct short_call call = {.site_and_fd = (uint64_t)number(0) << 48 | 0x401000};
	call.size = (uint32_t)number(0);
	call.result = (int32_t)number(0);
	for (long long times = number(1); times > 0; times--) {
		put_mark(EVENT_MARK_PUSH, id);
		clock_ns += 500;
		put(event_put(buffer, EVENT_RECORD, clock_ns, &call, sizeof call));
		put_mark(EVENT_MARK_POP, id);
		clock_ns += 500;
	}
	clock_ns -= 1000;
}

static void put_line(const char *verb)
{
	if (strcmp(verb, "start") == 0)
		put(event_put_thread_start(buffer, clock_ns, VIRTUAL_CPU, -1, 0));
	else if (strcmp(verb, "end") == 0)
		put(event_put(buffer, EVENT_THREAD_END, clock_ns, NULL, 0));
	else if (strcmp(verb, "event") == 0 || strcmp(verb, "jumbo") == 0)
		put_event(verb[0] == 'j');
	else if (strcmp(verb, "record") == 0)
		put_record((enum record_kind)number(0));
	else if (strcmp(verb, "short") == 0)
		put_short_calls();
	else if (!strcmp(verb, "enter") || !strcmp(verb, "leave") || !strcmp(verb, "call"))
		put_call(verb[0] != 'l', verb[0] != 'e');
	else
		errx(99, "unknown verb %s", verb);
	clock_ns += 1000;
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (char line[sizeof buffer / 2]; fgets(line, sizeof line, stdin);) {
		const char *verb = strtok(line, " \n");
		if (!verb)
			continue;
		if (strcmp(verb, "stream") == 0)
			open_stream(argv[1]);
		else if (strcmp(verb, "at") == 0)
			clock_ns = (uint64_t)number(0);
		else
			put_line(verb);
	}
	CHECK(!events || fclose(events) == 0);
	return 0;
}
