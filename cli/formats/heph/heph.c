#include "cli/formats/heph/heph.h"

static void begin_packet(struct buffer *packet, uint32_t magic)
{
	packet->size = 0;
	buffer_add_big(packet, magic, 4);
	buffer_add_big(packet, 0, 4);
}

void heph_end_packet(struct buffer *packet)
{
	size_t size = packet->size;
	packet->size = 4;
	buffer_add_big(packet, size, 4);
	packet->size = size;
}

void heph_add_string(struct buffer *packet, const char *bytes, size_t size)
{
	size = utf8_prefix_size(bytes, size, UINT16_MAX);
	buffer_add_big(packet, size, 2);
	buffer_add(packet, bytes, size);
}

void heph_begin_epoch(struct buffer *packet, uint64_t epoch_ns)
{
	begin_packet(packet, HEPH_OPTION_MAGIC);
	heph_add_string(packet, "epoch", strlen("epoch"));
	buffer_add_big(packet, epoch_ns, 8);
}

void heph_begin_event(struct buffer *packet, const struct heph_event *event)
{
	begin_packet(packet, HEPH_EVENT_MAGIC);
	buffer_add_big(packet, event->stream, 4);
	buffer_add_big(packet, event->counter, 4);
	buffer_add_big(packet, event->substream, 8);
	buffer_add_big(packet, event->start_ns, 8);
	buffer_add_big(packet, event->end_ns, 8);
	heph_add_string(packet, event->description.bytes, event->description.size);
}

void heph_begin_attribute(struct buffer *packet, const char *name, int type)
{
	heph_add_string(packet, name, strlen(name));
	buffer_add_big(packet, (uint64_t)type, 1);
}
