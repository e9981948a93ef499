/* What an event says, in words. */
#include "cli/commands/dump/dump.h"
#include "cli/trace/models/models.h"

static void print_record(struct output *out, const struct event *event)
{
	struct fields fields;
	int kind = fields_decode(&fields, event->payload, event->payload_size, event->is_jumbo);
	if (kind < 0) {
		output_string(out, "malformed record");
		return;
	}
	output_string(out, "record ");
	if (record_kind_name(kind))
		output_string(out, record_kind_name(kind));
	else
		output_signed(out, kind);
	for (int tag = 0; (tag = fields_next(&fields, tag));) {
		output_char(out, ' ');
		output_string(out, field_table[tag].key);
		output_char(out, '=');
		output_field(out, &fields, tag);
	}
}

/* Prints the part of the payload that `code` asks for, and returns its size. */
static size_t print_part(struct output *out, char code, const uint8_t *payload, size_t left)
{
	size_t size = code == 's'		   ? strnlen((const char *)payload, left)
		      : code == 'i' || code == 'u' ? 4
						   : 8;
	if (size > left) {
		output_char(out, '?');
		return left;
	}
	if (code == 's')
		output_quoted(out, (const char *)payload, size);
	else if (code == 'x')
		output_address(out, load_u64(payload));
	else if (code == 'l')
		output_signed(out, (int64_t)load_u64(payload));
	else
		output_signed(out, code == 'i' ? (int64_t)(int32_t)load_u32(payload)
					       : load_u32(payload));
	return size;
}

static void print_sentence(struct output *out, const char *text, const struct event *event)
{
	for (size_t used = 0;; text += 2) {
		const char *end = strchrnul(text, '%');
		output_bytes(out, text, (size_t)(end - text));
		if (!*end)
			return;
		text = end;
		used += print_part(out, text[1], event->payload + used, event->payload_size - used);
	}
}

static void print_label(struct output *out, const struct trace *trace, const struct event *event)
{
	int64_t value = (int64_t)load_u64(event->payload);
	int type = (int)load_u32(event->payload + sizeof value);
	bool is_ours = event->stream->format && type == MARK_TYPE_CALL &&
		       (uint64_t)value < CALL_ID_LIMIT && call_table[value].name[0];
	const char *label = is_ours ? call_table[value].name : trace_mark_label(trace, type, value);
	if (!label)
		return;
	output_string(out, " (");
	if (is_ours)
		output_string(out, label);
	else
		output_escaped(out, label, strlen(label));
	output_char(out, ')');
}

void output_meaning(struct output *out, const struct trace *trace, const struct event *event)
{
	if (event->mcv == EVENT_RECORD && event->payload_size && event->stream->format) {
		print_record(out, event);
		return;
	}
	const struct event_info *info = event_info_find(event->mcv);
	if (!info) {
		output_string(out, "UNKNOWN");
		return;
	}
	if (info->partner)
		output_string(out, info->role == ROLE_ENTER ? "start of " : "end of ");
	print_sentence(out, info->text, event);
	if ((event->mcv & 0xffff) == MCV('O', 'M', 0) &&
	    event->payload_size == MARK_EVENT_SIZE - EVENT_HEADER_SIZE)
		print_label(out, trace, event);
}
