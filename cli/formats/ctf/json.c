/* The metadata of CTF 2: a sequence of JSON fragments. */
#include "cli/base/json.h"
#include "cli/formats/ctf/ctf.h"

static cJSON *new_typed(const char *type)
{
	cJSON *object = cJSON_CreateObject();
	cJSON_AddStringToObject(object, "type", type);
	return object;
}

static void write_fragment(FILE *file, cJSON *fragment)
{
	fputc('\x1e', file);
	json_print(file, fragment);
}

/* `role` may be NULL. */
static cJSON *with_role(cJSON *field_class, const char *role)
{
	if (role)
		cJSON_AddItemToObject(field_class, "roles", cJSON_CreateStringArray(&role, 1));
	return field_class;
}

static cJSON *new_integer(bool is_signed, int bits)
{
	cJSON *integer = new_typed(is_signed ? "fixed-length-signed-integer"
					     : "fixed-length-unsigned-integer");
	json_add_integer(integer, "length", bits);
	cJSON_AddStringToObject(integer, "byte-order", "little-endian");
	json_add_integer(integer, "alignment", bits % 8 ? 1 : 8);
	return integer;
}

static cJSON *new_structure(void)
{
	cJSON *structure = new_typed("structure");
	cJSON_AddArrayToObject(structure, "member-classes");
	return structure;
}

static void add_member(cJSON *structure, const char *name, cJSON *field_class)
{
	cJSON *member = json_append_object(cJSON_GetObjectItem(structure, "member-classes"));
	cJSON_AddStringToObject(member, "name", name);
	cJSON_AddItemToObject(member, "field-class", field_class);
}

static void add_unsigned(cJSON *structure, const char *name, int bits, const char *role)
{
	add_member(structure, name, with_role(new_integer(false, bits), role));
}

static cJSON *new_range_set(int first, int last)
{
	cJSON *ranges = cJSON_CreateArray();
	cJSON_AddItemToArray(ranges, cJSON_CreateIntArray((const int[]){first, last}, 2));
	return ranges;
}

static cJSON *new_preamble(const struct ctf_schema *schema)
{
	cJSON *preamble = new_typed("preamble");
	json_add_integer(preamble, "version", 2);
	cJSON *uuid = cJSON_AddArrayToObject(preamble, "uuid");
	for (int i = 0; i < CTF_UUID_SIZE; i++)
		cJSON_AddItemToArray(uuid, json_integer(schema->uuid[i]));
	return preamble;
}

static cJSON *new_trace_class(void)
{
	cJSON *header = new_structure(), *uuid = new_typed("static-length-blob");
	json_add_integer(uuid, "length", CTF_UUID_SIZE);
	add_unsigned(header, "magic", 32, "packet-magic-number");
	add_member(header, "uuid", with_role(uuid, "metadata-stream-uuid"));
	add_unsigned(header, "stream_id", 32, "data-stream-class-id");
	add_unsigned(header, "stream_instance_id", 64, "data-stream-id");

	cJSON *trace = new_typed("trace-class");
	json_add_text(cJSON_AddObjectToObject(trace, "environment"), "tracer_name", "ovnitrace");
	cJSON_AddItemToObject(trace, "packet-header-field-class", header);
	return trace;
}

static cJSON *new_clock_class(const struct ctf_schema *schema)
{
	cJSON *clock = new_typed("clock-class");
	json_add_text(clock, "id", "monotonic");
	json_add_text(clock, "name", "monotonic");
	json_add_integer(clock, "frequency", CTF_FREQUENCY);
	if (schema->wall_origin_ns)
		json_add_text(clock, "origin", "unix-epoch");
	cJSON *offset = cJSON_AddObjectToObject(clock, "offset-from-origin");
	json_add_integer(offset, "seconds", schema->wall_origin_ns / CTF_FREQUENCY);
	json_add_integer(offset, "cycles", schema->wall_origin_ns % CTF_FREQUENCY);
	return clock;
}

static void add_option(cJSON *options, const char *name, cJSON *ranges, cJSON *field_class)
{
	cJSON *option = json_append_object(options);
	json_add_text(option, "name", name);
	cJSON_AddItemToObject(option, "selector-field-ranges", ranges);
	cJSON_AddItemToObject(option, "field-class", field_class);
}

static cJSON *new_event_header(void)
{
	cJSON *compact = new_structure(), *extended = new_structure();
	add_unsigned(compact, "timestamp", CTF_COMPACT_TIME_BITS, "default-clock-timestamp");
	add_unsigned(extended, "id", 32, "event-record-class-id");
	add_unsigned(extended, "timestamp", 64, "default-clock-timestamp");

	cJSON *variant = new_typed("variant");
	cJSON *selector = cJSON_AddObjectToObject(variant, "selector-field-location");
	json_add_text(selector, "origin", "event-record-header");
	cJSON_AddItemToObject(selector, "path", cJSON_CreateStringArray((const char *[]){"id"}, 1));
	cJSON *options = cJSON_AddArrayToObject(variant, "options");
	add_option(options, "compact", new_range_set(0, CTF_EXTENDED_ID - 1), compact);
	add_option(options, "extended", new_range_set(CTF_EXTENDED_ID, CTF_EXTENDED_ID), extended);

	cJSON *header = new_structure();
	json_add_integer(header, "minimum-alignment", 8);
	add_unsigned(header, "id", 32 - CTF_COMPACT_TIME_BITS, "event-record-class-id");
	add_member(header, "v", variant);
	return header;
}

static cJSON *new_stream_class(void)
{
	cJSON *context = new_structure();
	add_unsigned(context, "timestamp_begin", 64, "default-clock-timestamp");
	add_unsigned(context, "timestamp_end", 64, "packet-end-default-clock-timestamp");
	add_unsigned(context, "content_size", 64, "packet-content-length");
	add_unsigned(context, "packet_size", 64, "packet-total-length");
	add_unsigned(context, "packet_seq_num", 64, "packet-sequence-number");
	add_unsigned(context, "events_discarded", 64, "discarded-event-record-counter-snapshot");
	add_unsigned(context, "pid", 32, NULL);
	add_unsigned(context, "tid", 32, NULL);

	cJSON *stream = new_typed("data-stream-class");
	json_add_integer(stream, "id", 0);
	json_add_text(stream, "default-clock-class-id", "monotonic");
	cJSON_AddItemToObject(stream, "packet-context-field-class", context);
	cJSON_AddItemToObject(stream, "event-record-header-field-class", new_event_header());
	return stream;
}

static cJSON *new_call_alias(const struct ctf_schema *schema)
{
	cJSON *names = new_integer(false, 32), *mappings = cJSON_CreateObject();
	TABLE_FOR_EACH (entry, schema->labels) {
		const struct label *label = entry->value;
		if (label->kind == SPAN_CALL)
			cJSON_AddItemToObject(mappings, label->name,
					      new_range_set((int)label->id, (int)label->id));
	}
	if (mappings->child)
		cJSON_AddItemToObject(names, "mappings", mappings);
	else
		cJSON_Delete(mappings);
	cJSON *alias = new_typed("field-class-alias");
	json_add_text(alias, "name", "call_name");
	cJSON_AddItemToObject(alias, "field-class", names);
	return alias;
}

static cJSON *new_field_class(enum ctf_type type)
{
	if (type == CTF_CALL)
		return cJSON_CreateString("call_name");
	if (type == CTF_TEXT)
		return new_typed("null-terminated-string");
	cJSON *integer = new_integer(type == CTF_INTEGER, 64);
	if (type == CTF_ADDRESS)
		json_add_integer(integer, "preferred-display-base", 16);
	return integer;
}

static cJSON *new_event_class(const struct ctf_class *class)
{
	cJSON *event = new_typed("event-record-class"), *payload = new_structure();
	for (size_t i = 0; i < class->field_count; i++)
		add_member(payload, class->fields[i].name, new_field_class(class->fields[i].type));
	json_add_integer(event, "id", class->id);
	json_add_integer(event, "data-stream-class-id", 0);
	json_add_text(event, "name", class->name);
	cJSON_AddItemToObject(event, "payload-field-class", payload);
	return event;
}

static void write_metadata(FILE *file, const struct ctf_schema *schema)
{
	write_fragment(file, new_preamble(schema));
	write_fragment(file, new_call_alias(schema));
	write_fragment(file, new_trace_class());
	write_fragment(file, new_clock_class(schema));
	write_fragment(file, new_stream_class());
	TABLE_FOR_EACH (entry, &schema->classes)
		write_fragment(file, new_event_class(entry->value));
}

int ctf2_export(struct export_job *job)
{
	return ctf_write(job, write_metadata);
}
