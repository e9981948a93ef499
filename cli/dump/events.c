/* dump --raw: one line for each event, in the columns of ovnidump. */
#include "cli/dump/dump.h"
#include "cli/escape.h"
#include "cli/json.h"
#include "cli/memory.h"
#include "cli/models/models.h"
#include "cli/progress.h"
#include "cli/reader/merge.h"

enum { CLOCK_WIDTH = 10, HEAD_SIZE_LIMIT = 64 };

static const char *const record_names[] = {
	[RECORD_NOTHING] = "nothing",
	[RECORD_CALL] = "call",
	[RECORD_IMAGE] = "image",
	[RECORD_THREAD] = "thread",
	[RECORD_USAGE] = "usage",
	[RECORD_END] = "end",
	[RECORD_MODULE] = "module",
	[RECORD_STACK] = "stack",
	[RECORD_DESCRIPTORS] = "descriptors",
	[RECORD_DESCRIPTOR] = "descriptor",
	[RECORD_LOSS] = "loss",
	[RECORD_PHASE] = "phase",
	[RECORD_BLIND_SPOT] = "blind_spot",
};

struct printer {
	struct dump *dump;
	/* By stream index: its name, escaped, between the spaces that part the columns. */
	struct text *columns;
	size_t column_count;
	/* Where a meaning is put together for JSON. */
	struct output *scratch;
	char *meaning;
	size_t meaning_size;
};

static void print_record(struct output *out, const struct event *event)
{
	struct fields fields;
	int kind = fields_decode(&fields, event->payload, event->payload_size, event->is_jumbo);
	if (kind < 0) {
		output_string(out, "malformed record");
		return;
	}
	output_string(out, "record ");
	if ((size_t)kind < COUNT_OF(record_names))
		output_string(out, record_names[kind]);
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
	if (code == 's') {
		output_quoted(out, (const char *)payload, size);
	} else if (code == 'x') {
		output_string(out, "0x");
		output_hex(out, load_u64(payload));
	} else if (code == 'l') {
		output_signed(out, (int64_t)load_u64(payload));
	} else {
		output_signed(out, code == 'i' ? (int64_t)(int32_t)load_u32(payload)
					       : load_u32(payload));
	}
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
	bool is_ours = type == MARK_TYPE_CALL && event->stream->format &&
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

static void print_meaning(struct output *out, const struct trace *trace, const struct event *event)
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
	if (info->role != ROLE_POINT)
		output_string(out, info->role == ROLE_ENTER ? "start of " : "end of ");
	print_sentence(out, info->text, event);
	if ((event->mcv & 0xffff) == MCV('O', 'M', 0) &&
	    event->payload_size == MARK_EVENT_SIZE - EVENT_HEADER_SIZE)
		print_label(out, trace, event);
}

static void print_bytes(struct output *out, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		output_string(out, bytes[i] < 0x10 ? ":0" : ":");
		output_hex(out, bytes[i]);
	}
}

/* As in ovnidump -x, the bytes of a jumbo start with its length. */
static void print_hex(struct output *out, const struct event *event)
{
	size_t length_size = event->is_jumbo ? JUMBO_HEADER_SIZE - EVENT_HEADER_SIZE : 0;
	print_bytes(out, event->payload - length_size, event->payload_size + length_size);
}

static struct text stream_column(struct printer *printer, const struct stream *stream)
{
	struct text *column = ARRAY_AT(printer->columns, printer->column_count, stream->index);
	if (!column->bytes) {
		char *name = escape_text(stream->relative_directory);
		column->bytes = format_string("  %s  ", name);
		column->size = strlen(column->bytes);
		free(name);
	}
	return *column;
}

static void print_line(struct printer *printer, const struct event *event)
{
	struct output *out = printer->dump->out;
	char *start = output_reserve(out, HEAD_SIZE_LIMIT),
	     *to = decimal_put(start, (uint64_t)event->clock_ns);
	if (to < start + CLOCK_WIDTH)
		to = start + sprintf(start, "%*lld", CLOCK_WIDTH, (long long)event->clock_ns);
	*to++ = ' ';
	*to++ = ' ';
	char mcv[3];
	mcv_put(mcv, event->mcv);
	output_commit(out, escape_into(to, mcv, sizeof mcv, false));
	struct text column = stream_column(printer, event->stream);
	output_bytes(out, column.bytes, column.size);
	if (printer->dump->shows_hex)
		print_hex(out, event);
	else
		print_meaning(out, printer->dump->view.trace, event);
	output_char(out, '\n');
}

static void print_json(struct printer *printer, const struct event *event)
{
	cJSON *line = cJSON_CreateObject();
	char mcv[3];
	mcv_put(mcv, event->mcv);
	json_add_integer(line, "clock_ns", event->clock_ns);
	cJSON_AddItemToObject(line, "mcv", json_bytes(mcv, sizeof mcv));
	json_add_text(line, "stream", event->stream->relative_directory);
	json_add_unsigned(line, "offset", event->offset);
	cJSON_AddBoolToObject(line, "jumbo", event->is_jumbo);
	char *payload =
		bytes_to_hex((struct text){(const char *)event->payload, event->payload_size});
	json_add_text(line, "payload", payload);
	free(payload);
	rewind(printer->scratch->file);
	print_meaning(printer->scratch, printer->dump->view.trace, event);
	output_flush(printer->scratch);
	cJSON_AddItemToObject(line, "meaning", json_bytes(printer->meaning, printer->meaning_size));
	json_print_line(stdout, line);
}

int dump_events(struct dump *dump)
{
	struct trace *trace = dump->view.trace;
	struct printer printer = {.dump = dump};
	FILE *memory = open_memstream(&printer.meaning, &printer.meaning_size);
	if (!memory)
		return fail_errno(NULL, "allocate a buffer");
	printer.scratch = output_open(memory);
	struct reader *reader = reader_open(trace);
	reader_on_idle(reader, dump_flush, dump);
	progress_begin("reading events", trace->total_bytes);
	struct event event;
	int result;
	while ((result = reader_step(reader, &event)) > 0)
		if (view_selects(&dump->view, &event))
			(dump->view.json ? print_json : print_line)(&printer, &event);
	progress_end();
	reader_close(reader);
	output_flush(dump->out);
	loss_warn(trace, &dump->view.loss);

	for (size_t i = 0; i < printer.column_count; i++)
		free((char *)printer.columns[i].bytes);
	free(printer.columns);
	output_close(printer.scratch);
	fclose(memory);
	free(printer.meaning);
	return result;
}
