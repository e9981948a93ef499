/* The metadata of CTF 1.8, in its own language, TSDL. */
#include "cli/base/escape.h"
#include "cli/base/memory.h"
#include "cli/formats/ctf/ctf.h"

#include <inttypes.h>

static const char integer_types[] =
	"/* CTF 1.8 */\n"
	"typealias integer { size = 8; align = 8; } := u8;\n"
	"typealias integer { size = 32; align = 8; } := u32;\n"
	"typealias integer { size = 64; align = 8; } := u64;\n"
	"typealias integer { size = 64; align = 8; signed = true; } := i64;\n"
	"typealias integer { size = 64; align = 8; base = 16; } := x64;\n";

static const char stream_class[] =
	"typealias integer { size = 27; align = 1; map = clock.monotonic.value; } := t27;\n"
	"typealias integer { size = 64; align = 8; map = clock.monotonic.value; } := t64;\n"
	"stream {\n"
	"\tid = 0;\n"
	"\tpacket.context := struct {\n"
	"\t\tt64 timestamp_begin; t64 timestamp_end; u64 content_size; u64 packet_size;\n"
	"\t\tu64 packet_seq_num; u64 events_discarded; u32 pid; u32 tid;\n"
	"\t};\n"
	"\tevent.header := struct {\n"
	"\t\tenum : integer { size = 5; align = 1; } { compact = 0 ... 30, extended = 31 } id;\n"
	"\t\tvariant <id> {\n"
	"\t\t\tstruct { t27 timestamp; } compact;\n"
	"\t\t\tstruct { u32 id; t64 timestamp; } extended;\n"
	"\t\t} v;\n"
	"\t} align(8);\n"
	"};\n";

static void write_trace_class(FILE *file, const struct ctf_schema *schema)
{
	fputs("trace {\n\tmajor = 1; minor = 8; byte_order = le;\n\tuuid = \"", file);
	for (int i = 0; i < CTF_UUID_SIZE; i++)
		fprintf(file, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
			schema->uuid[i]);
	fputs("\";\n\tpacket.header := struct {\n"
	      "\t\tu32 magic; u8 uuid[16]; u32 stream_id; u64 stream_instance_id;\n\t};\n};\n"
	      "env { tracer_name = \"ovnitrace\"; };\n",
	      file);
	fprintf(file,
		"clock {\n\tname = monotonic; freq = %d; absolute = %s;\n"
		"\toffset_s = %" PRId64 "; offset = %" PRId64 ";\n};\n",
		CTF_FREQUENCY, schema->wall_origin_ns ? "true" : "false",
		schema->wall_origin_ns / CTF_FREQUENCY, schema->wall_origin_ns % CTF_FREQUENCY);
}

static void write_call_names(FILE *file, const struct ctf_schema *schema)
{
	fputs("typealias enum : u32 {\n\t\"none\" = 0", file);
	TABLE_FOR_EACH (entry, schema->labels) {
		const struct label *label = entry->value;
		if (label->kind != SPAN_CALL)
			continue;
		char *name = escape_text(label->name);
		fputs(",\n\t\"", file);
		for (const char *letter = name; *letter; letter++)
			fprintf(file, "%s%c", strchr("\"\\", *letter) ? "\\" : "", *letter);
		fprintf(file, "\" = %zu", label->id);
		free(name);
	}
	fputs("\n} := call_name;\n", file);
}

static void write_event_class(FILE *file, const struct ctf_class *class)
{
	static const char *const types[] = {
		[CTF_INTEGER] = "i64",
		[CTF_ADDRESS] = "x64",
		[CTF_TEXT] = "string",
		[CTF_CALL] = "call_name",
	};
	fprintf(file, "event {\n\tname = \"%s\"; id = %" PRIu32 "; stream_id = 0;\n", class->name,
		class->id);
	fputs("\tfields := struct {", file);
	/* Readers drop the underscore, which keeps a name from being a keyword. */
	for (size_t i = 0; i < class->field_count; i++)
		fprintf(file, " %s _%s;", types[class->fields[i].type], class->fields[i].name);
	fputs(" };\n};\n", file);
}

static void write_metadata(FILE *file, const struct ctf_schema *schema)
{
	fputs(integer_types, file);
	write_trace_class(file, schema);
	fputs(stream_class, file);
	write_call_names(file, schema);
	TABLE_FOR_EACH (entry, &schema->classes)
		write_event_class(file, entry->value);
}

int ctf_export(struct export_job *job)
{
	return ctf_write(job, write_metadata);
}
