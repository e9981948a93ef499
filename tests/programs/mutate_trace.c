/* mutate_trace SEED STREAM_DIRECTORY...: makes one small change to the events
 * or the metadata of one of the valid streams, and prints what it was. */
// flags: -lcjson
#include "tests/programs/check.h"
#include "writer/format/event.h"

#include <cjson/cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PICK(array) ((array)[below(sizeof(array) / sizeof *(array))])

enum { FILE_LIMIT = 1 << 22, NODE_LIMIT = 4096 };

static uint8_t bytes[FILE_LIMIT];
static size_t size;

static size_t below(size_t limit)
{
	return (size_t)lrand48() % limit;
}

static void load(const char *name)
{
	FILE *file = fopen(name, "r");
	CHECK(file);
	size = fread(bytes, 1, sizeof bytes / 2, file);
	CHECK(feof(file) && fclose(file) == 0);
}

static void store(const char *name, const void *content, size_t content_size)
{
	FILE *file = fopen(name, "w");
	CHECK(file);
	CHECK(fwrite(content, 1, content_size, file) == content_size && fclose(file) == 0);
}

static uint8_t *pick_event(void)
{
	uint8_t *picked = NULL;
	size_t seen = 0;
	for (size_t at = STREAM_HEADER_SIZE; at < size; at += event_size(bytes + at))
		if (below(++seen) == 0)
			picked = bytes + at;
	CHECK(picked);
	return picked;
}

static void replace(uint8_t *at, size_t old_size, const uint8_t *with, size_t new_size)
{
	memmove(at + new_size, at + old_size, size - (at - bytes) - old_size);
	memcpy(at, with, new_size);
	size = size + new_size - old_size;
}

static size_t invent_event(uint8_t *to, uint64_t clock_ns)
{
	static const char *const names[] = {"OHx", "OHe", "OHp", "OHr", "OHc", "OHw", "OHC", "OAs",
					    "OAr", "OB.", "OBx", "OCn", "OF[", "OF]", "OU[", "OU?",
					    "OM[", "OM]", "OM=", "KCO", "KCI", "MS[", "MS]", "VPr",
					    "VPp", "VS@", "6Pp", "6t[", "PBs", "VTx", "6Te", "XYZ"};
	static const size_t sizes[] = {0, 4, 8, 12, 16};
	static const int32_t values[] = {-2, -1, 0, 0, 1, 1, 2, 3, 11, 12, 90};
	const char *name = PICK(names);
	int32_t payload[] = {PICK(values), PICK(values), PICK(values), 0};
	return event_put(to, MCV(name[0], name[1], name[2]), clock_ns, payload, PICK(sizes)) - to;
}

static void mutate_events(void)
{
	static uint8_t other[FILE_LIMIT / 2];
	static const int64_t steps_ns[] = {-1000000, -25, 7, 1000000, 3600000001000};
	load("stream.obs");
	uint8_t *event = pick_event();
	size_t old_size = event_size(event), kind = below(11);
	uint64_t clock_ns = event_clock(event);
	printf("change %zu to %.3s at byte %td\n", kind, event + 1, event - bytes);

	if (kind == 0) {
		replace(event, old_size, other, 0);
	} else if (kind <= 2) {
		const uint8_t *copied = kind == 1 ? event : pick_event();
		memcpy(other, copied, event_size(copied));
		memcpy(other + 4, &clock_ns, sizeof clock_ns);
		replace(event, 0, other, event_size(other));
	} else if (kind <= 5) {
		replace(event, 0, other, invent_event(other, clock_ns));
	} else if (kind == 6) {
		event[3] = below(2) ? event[3] ^ 0x20 : pick_event()[3];
	} else if (kind == 7) {
		clock_ns += PICK(steps_ns);
		memcpy(event + 4, &clock_ns, sizeof clock_ns);
	} else if (kind == 8) {
		size = event - bytes + (below(2) ? below(old_size) : 0);
	} else if (kind == 9 && !event_is_jumbo(event) && old_size > EVENT_HEADER_SIZE) {
		event[EVENT_HEADER_SIZE + below(old_size - EVENT_HEADER_SIZE) / 4 * 4] ^=
			1 + below(3);
	} else {
		bytes[below(2) ? below(STREAM_HEADER_SIZE) : (size_t)(event - bytes)] ^=
			1 << below(8);
	}
	store("stream.obs", bytes, size);
}

static void mutate_metadata(void)
{
	static const char *const values[] = {"0",	"1",	      "-1",	   "2",
					     "11",	"1.5",	      "true",	   "null",
					     "[]",	"{}",	      "\"\"",	   "\"1\"",
					     "\"a/b\"", "\"1.0.0\"",  "\"1.9.0\"", "\"1.0\"",
					     "\"b.1\"", "\"single\"", "\"stack\"", "1e10"};
	static const char *const keys[] = {"rank", "nranks", "0", "1", "01", "100", "mpi", "x"};
	static cJSON *nodes[NODE_LIMIT], *parents[NODE_LIMIT];
	load("stream.json");
	cJSON *root = cJSON_ParseWithLength((char *)bytes, size);
	CHECK(root);
	size_t count = 1;
	nodes[0] = root;
	/* Hundreds of labels would leave the other keys no chance. */
	for (size_t i = 0; i < count; i++) {
		int taken = 0;
		for (cJSON *child = nodes[i]->child; child && count < NODE_LIMIT && taken++ < 16;
		     child = child->next) {
			parents[count] = nodes[i];
			nodes[count++] = child;
		}
	}
	CHECK(count > 1);

	size_t picked = 1 + below(count - 1), kind = below(5);
	cJSON *node = nodes[picked], *parent = parents[picked];
	const char *value = PICK(values),
		   *key = kind == 1 && node->string ? node->string : PICK(keys);
	printf("change %zu to key %s (%s: %s)\n", kind, node->string ? node->string : "[]", key,
	       value);
	if (kind == 0)
		cJSON_Delete(cJSON_DetachItemViaPointer(parent, node));
	else if (kind <= 2)
		cJSON_AddItemToObject(parent, key, cJSON_Parse(value));
	else if (node->string)
		cJSON_ReplaceItemInObjectCaseSensitive(parent, node->string, cJSON_Parse(value));
	else
		cJSON_ReplaceItemViaPointer(parent, node, cJSON_Parse(value));
	char *text = cJSON_Print(root);
	store("stream.json", text, strlen(text));
	free(text);
	cJSON_Delete(root);
}

int main(int argc, char **argv)
{
	CHECK(argc > 2);
	/* Neighbouring seeds would otherwise start alike. */
	srand48((long)(strtoul(argv[1], NULL, 10) * 2654435761u));
	const char *directory = argv[2 + below(argc - 2)];
	CHECK(chdir(directory) == 0);
	printf("%s: ", directory);
	if (below(3))
		mutate_events();
	else
		mutate_metadata();
	return 0;
}
