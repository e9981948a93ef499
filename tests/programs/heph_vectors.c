/* Prints the example packets of the Heph format, made by the export's encoder. */
// flags: cli/formats/heph/heph.c cli/base/memory.c
#include "cli/formats/heph/heph.h"

#include <stdio.h>

static void print_packet(struct buffer *packet)
{
	heph_end_packet(packet);
	fwrite(packet->bytes, 1, packet->size, stdout);
}

static void add_double(struct buffer *packet, double number)
{
	buffer_add_big(packet, load_u64(&number), 8);
}

int main(void)
{
	struct buffer packet = {0};
	heph_begin_epoch(&packet, 1610113734118010000);
	print_packet(&packet);

	heph_begin_event(&packet, &(struct heph_event){0, 0, 1, 100, 200, {"My event", 8}});
	heph_begin_attribute(&packet, "Test", HEPH_UNSIGNED);
	buffer_add_big(&packet, 123, 8);
	heph_begin_attribute(&packet, "Test2", HEPH_ARRAY | HEPH_DOUBLE);
	buffer_add_big(&packet, 2, 2);
	add_double(&packet, 123.456);
	add_double(&packet, 789.0);
	print_packet(&packet);

	heph_begin_event(&packet, &(struct heph_event){7, 1, 0, 2000, 5000, {"read", 4}});
	heph_begin_attribute(&packet, "ret", HEPH_SIGNED);
	buffer_add_big(&packet, (uint64_t)-1, 8);
	heph_begin_attribute(&packet, "path", HEPH_STRING);
	heph_add_string(&packet, "/a", 2);
	print_packet(&packet);
	free(packet.bytes);
	return 0;
}
