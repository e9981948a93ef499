#include "cli/formats/heph/file.h"
#include "cli/base/json.h"
#include "cli/base/progress.h"

#include <inttypes.h>
#include <math.h>

enum { PACKET_HEADER_SIZE = 8, LEAST_OPTION_SIZE = 10, LEAST_EVENT_SIZE = 42 };

static const uint8_t *take(struct heph_cursor *cursor, size_t size)
{
	if ((size_t)(cursor->end - cursor->at) < size) {
		cursor->is_overrun = true;
		cursor->at = cursor->end;
		return NULL;
	}
	return (cursor->at += size) - size;
}

uint64_t heph_take_number(struct heph_cursor *cursor, size_t size)
{
	const uint8_t *bytes = take(cursor, size);
	uint64_t number = 0;
	for (size_t i = 0; bytes && i < size; i++)
		number = number << 8 | bytes[i];
	return number;
}

struct text heph_take_string(struct heph_cursor *cursor)
{
	size_t size = heph_take_number(cursor, 2);
	const uint8_t *bytes = take(cursor, size);
	return bytes ? (struct text){(const char *)bytes, size} : (struct text){"", 0};
}

static bool is_known_type(int type)
{
	type &= ~HEPH_ARRAY;
	return type >= HEPH_UNSIGNED && type <= HEPH_STRING;
}

bool heph_next_attribute(struct heph_cursor *cursor, struct heph_attribute *attribute)
{
	if (cursor->at == cursor->end)
		return false;
	attribute->name = heph_take_string(cursor);
	attribute->type = (int)heph_take_number(cursor, 1);
	if (!is_known_type(attribute->type))
		return false;
	attribute->value = *cursor;
	size_t count = attribute->type & HEPH_ARRAY ? heph_take_number(cursor, 2) : 1;
	if ((attribute->type & ~HEPH_ARRAY) != HEPH_STRING)
		take(cursor, 8 * count);
	else
		while (count-- > 0 && !cursor->is_overrun)
			heph_take_string(cursor);
	attribute->value.end = cursor->at;
	return !cursor->is_overrun;
}

static cJSON *take_json(struct heph_cursor *cursor, int type)
{
	if (type == HEPH_STRING) {
		struct text text = heph_take_string(cursor);
		return json_bytes(text.bytes, text.size);
	}
	uint64_t bits = heph_take_number(cursor, 8);
	if (type != HEPH_DOUBLE)
		return type == HEPH_SIGNED ? json_integer((int64_t)bits) : json_unsigned(bits);
	double number;
	memcpy(&number, &bits, sizeof number);
	if (isfinite(number))
		return cJSON_CreateNumber(number);
	return cJSON_CreateString(isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
}

cJSON *heph_attribute_to_json(struct heph_attribute attribute)
{
	if (!(attribute.type & HEPH_ARRAY))
		return take_json(&attribute.value, attribute.type);
	cJSON *array = cJSON_CreateArray();
	for (uint64_t count = heph_take_number(&attribute.value, 2); count > 0; count--)
		cJSON_AddItemToArray(array,
				     take_json(&attribute.value, attribute.type & ~HEPH_ARRAY));
	return array;
}

static struct heph_cursor packet_body(const struct heph_file *file, size_t offset)
{
	const uint8_t *packet = file->bytes + offset;
	struct heph_cursor cursor = {packet + 4, packet + PACKET_HEADER_SIZE, false};
	size_t size = heph_take_number(&cursor, 4);
	cursor.end = packet + size;
	return cursor;
}

struct heph_cursor heph_read_event(const struct heph_file *file, size_t offset,
				   struct heph_event *event)
{
	struct heph_cursor cursor = packet_body(file, offset);
	event->stream = (uint32_t)heph_take_number(&cursor, 4);
	event->counter = (uint32_t)heph_take_number(&cursor, 4);
	event->substream = heph_take_number(&cursor, 8);
	event->start_ns = heph_take_number(&cursor, 8);
	event->end_ns = heph_take_number(&cursor, 8);
	event->description = heph_take_string(&cursor);
	return cursor;
}

static int refuse(const struct heph_file *file, size_t offset, const char *cause)
{
	return fail(file->name, "packet at byte %zu %s", offset, cause);
}

static int scan_event(struct heph_file *file, size_t offset)
{
	struct heph_event event;
	struct heph_cursor cursor = heph_read_event(file, offset, &event);
	struct heph_attribute attribute = {.type = HEPH_UNSIGNED};
	while (heph_next_attribute(&cursor, &attribute))
		;
	if (cursor.is_overrun)
		return refuse(file, offset, "has a field that runs past its end");
	if (!is_known_type(attribute.type))
		return fail(file->name,
			    "packet at byte %zu has an attribute of unknown type 0x%02x", offset,
			    attribute.type);
	if (event.end_ns < event.start_ns)
		return refuse(file, offset, "holds an event that ends before it starts");
	if (event.end_ns > INT64_MAX / 2)
		return refuse(file, offset, "holds a time more than 146 years after the epoch");
	ARRAY_APPEND(file->entries, file->entry_count,
		     (struct heph_entry){event.substream, event.start_ns, event.end_ns, offset,
					 event.stream, event.counter, 0, 0});
	return 0;
}

static int scan_option(struct heph_file *file, size_t offset)
{
	struct heph_cursor cursor = packet_body(file, offset);
	if (text_equals(heph_take_string(&cursor), "epoch"))
		file->epoch_ns = heph_take_number(&cursor, 8);
	if (cursor.is_overrun)
		return refuse(file, offset, "has a field that runs past its end");
	if (file->epoch_ns > INT64_MAX / 2)
		return refuse(file, offset, "holds an epoch more than 146 years after 1970");
	return 0;
}

int heph_scan(struct heph_file *file)
{
	for (size_t offset = 0, size; offset < file->size; offset += size) {
		struct heph_cursor cursor = {file->bytes + offset, file->bytes + file->size, false};
		/* Even one byte of a magic tells a cut packet from a foreign file. */
		size_t left = file->size - offset, known = MIN(left, 4);
		uint64_t magic = heph_take_number(&cursor, known);
		bool is_event = magic == HEPH_EVENT_MAGIC >> 8 * (4 - known);
		if (!is_event && magic != HEPH_OPTION_MAGIC >> 8 * (4 - known))
			return fail(file->name, "%s: unknown magic 0x%0*" PRIx64 " at byte %zu",
				    offset ? "damaged Heph trace" : "not a Heph trace",
				    2 * (int)known, magic, offset);
		size = heph_take_number(&cursor, 4);
		if (cursor.is_overrun || size > left) {
			file->is_cut = true;
			int result = refuse(file, offset,
					    file->entry_count
						    ? "is cut short; keeping the events before it"
						    : "is cut short");
			return file->entry_count ? 0 : result;
		}
		if (size < (is_event ? LEAST_EVENT_SIZE : LEAST_OPTION_SIZE))
			return refuse(file, offset, "is smaller than its fixed fields");
		int result = is_event ? scan_event(file, offset) : scan_option(file, offset);
		if (result < 0)
			return result;
		if (file->entry_count % 16384 == 0)
			progress_update(offset);
	}
	return file->entry_count ? 0 : fail(file->name, "holds no events");
}
