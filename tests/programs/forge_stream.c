/* forge_stream WORD...: prints a stream.obs with one event for each word.
 *
 * A word is MCV[@CLOCK][:VALUE,...]. A value is an i32, an i64 if it ends in L,
 * or =TEXT, which comes last and makes the event a jumbo ("=" alone adds no
 * bytes). Without a clock, an event comes 10 ns after the one before. */
#include "writer/format/event.h"

#include <stdio.h>
#include <stdlib.h>

static void print_event(char *word, uint64_t *clock_ns)
{
	char *at = word + 3;
	*clock_ns = *at == '@' ? strtoull(at + 1, &at, 10) : *clock_ns + 10;

	uint8_t payload[256];
	size_t size = 0;
	const char *text = NULL;
	while ((*at == ':' || *at == ',') && size < sizeof payload - 8) {
		if (at[1] == '=') {
			text = at + 2;
			break;
		}
		int64_t value = strtoll(at + 1, &at, 10);
		memcpy(payload + size, &value, sizeof value);
		size += *at == 'L' ? 8 : 4;
		at += *at == 'L';
	}

	uint8_t event[JUMBO_HEADER_SIZE + sizeof payload];
	uint32_t mcv = MCV(word[0], word[1], word[2]);
	if (!text) {
		fwrite(event, 1, event_put(event, mcv, *clock_ns, payload, size) - event, stdout);
		return;
	}
	size_t text_size = *text ? strlen(text) + 1 : 0;
	event_put_jumbo_header(event, mcv, *clock_ns, size + text_size);
	fwrite(event, 1, JUMBO_HEADER_SIZE, stdout);
	fwrite(payload, 1, size, stdout);
	fwrite(text, 1, text_size, stdout);
}

int main(int argc, char **argv)
{
	uint64_t clock_ns = 1000;
	fwrite(STREAM_HEADER, 1, STREAM_HEADER_SIZE, stdout);
	for (int i = 1; i < argc; i++) {
		if (strlen(argv[i]) < 3)
			return 2;
		print_event(argv[i], &clock_ns);
	}
	return 0;
}
