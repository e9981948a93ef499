/* The OTF2 export. The library holds a descriptor and megabytes for each thread
 * that it is writing, so a thread's events wait in a spool file until its end. */
#include "cli/buffer.h"
#include "cli/export/timeline.h"

#ifndef OTF2_SONAME
int otf2_export(struct export_job *job)
{
	(void)job;
	return fail(NULL, "this ovnitrace was built without libotf2; install version 3 of it "
			  "with its headers, and build again");
}
#else
#include "cli/escape.h"
#include "cli/export/otf2_library.h"

#include <errno.h>
#include <unistd.h>

/* A definition must fit in one chunk of the library. */
enum { SPOOL_SIZE = 32 * 1024, STRING_LIMIT = 128 * 1024 };

enum step_kind { STEP_ATTRIBUTE, STEP_ENTER, STEP_LEAVE, STEP_NOTE };

/* Attributes come before their event. */
struct step {
	uint16_t kind, type;
	/* An attribute, region or parameter. */
	uint32_t reference;
	/* An attribute's value, or an event's time. */
	uint64_t number;
};

struct location {
	struct buffer steps;
	bool has_spool;
	uint64_t event_count;
};

struct otf2 {
	struct otf2_library library;
	struct destination *destination;
	OTF2_Archive *archive;
	OTF2_GlobalDefWriter *definitions;
	OTF2_AttributeList *attributes;
	/* References plus one: by text, and by key. */
	struct table strings;
	uint32_t attribute_of_key[KEY_LIMIT], attribute_count;
	/* By track index. */
	struct location *locations;
	size_t location_count;
};

static OTF2_StringRef string_reference(struct otf2 *otf2, const char *text)
{
	size_t size = utf8_prefix_size(text, strlen(text), STRING_LIMIT);
	void **number = table_slot_bytes(&otf2->strings, text, size);
	if (!*number) {
		*number = (void *)otf2->strings.count;
		otf2->library.GlobalDefWriter_WriteString(
			otf2->definitions, (OTF2_StringRef)otf2->strings.count - 1,
			otf2->strings.entries[otf2->strings.count - 1].key);
	}
	return (OTF2_StringRef)(uintptr_t)*number - 1;
}

static OTF2_StringRef made_string_reference(struct otf2 *otf2, char *text)
{
	OTF2_StringRef reference = string_reference(otf2, text);
	free(text);
	return reference;
}

static struct step attribute_step(struct otf2 *otf2, const struct value *value)
{
	static const OTF2_Type types[] = {
		[VALUE_INTEGER] = OTF2_TYPE_INT64,
		[VALUE_ADDRESS] = OTF2_TYPE_UINT64,
		[VALUE_TEXT] = OTF2_TYPE_STRING,
	};
	uint32_t *attribute = &otf2->attribute_of_key[value->key];
	if (!*attribute) {
		OTF2_StringRef name = string_reference(otf2, value_key_name(value->key));
		otf2->library.GlobalDefWriter_WriteAttribute(
			otf2->definitions, otf2->attribute_count, name, name, types[value->type]);
		*attribute = ++otf2->attribute_count;
	}
	return (struct step){STEP_ATTRIBUTE, types[value->type], *attribute - 1,
			     value->text ? string_reference(otf2, value->text)
					 : (uint64_t)value->number};
}

static char *spool_name(const struct track *track)
{
	return format_string("%zu.spool", track->index);
}

static void add_event(struct timeline *timeline, const struct track *track, enum step_kind kind,
		      size_t reference, int64_t time_ns)
{
	struct otf2 *otf2 = timeline->context;
	struct location *location = ARRAY_AT(otf2->locations, otf2->location_count, track->index);
	for (size_t i = 0; kind != STEP_ENTER && i < timeline->values.count; i++) {
		struct step attribute = attribute_step(otf2, &timeline->values.items[i]);
		buffer_add(&location->steps, &attribute, sizeof attribute);
	}
	struct step event = {kind, 0, (uint32_t)reference, (uint64_t)time_ns};
	buffer_add(&location->steps, &event, sizeof event);
	location->event_count++;
	if (location->steps.size < SPOOL_SIZE)
		return;
	char *name = spool_name(track);
	destination_append(otf2->destination, name, location->steps.bytes, location->steps.size);
	free(name);
	location->steps.size = 0;
	location->has_spool = true;
}

static void on_enter(struct timeline *timeline, struct track *track, const struct span *span)
{
	add_event(timeline, track, STEP_ENTER, span->label->id - 1, span->start_ns);
}

static void on_leave(struct timeline *timeline, struct track *track, const struct span *span)
{
	add_event(timeline, track, STEP_LEAVE, span->label->id - 1, span->end_ns);
}

static void on_note(struct timeline *timeline, struct track *track, const struct note *note)
{
	add_event(timeline, track, STEP_NOTE,
		  string_reference(timeline->context, note_names[note->kind]), note->time_ns);
}

static void write_steps(struct otf2 *otf2, OTF2_EvtWriter *writer, const struct step *steps,
			size_t count)
{
	const struct otf2_library *library = &otf2->library;
	for (const struct step *step = steps; step < steps + count; step++) {
		OTF2_AttributeValue value = {.uint64 = step->number};
		if (step->type == OTF2_TYPE_STRING)
			value.stringRef = (OTF2_StringRef)step->number;
		if (step->kind == STEP_ATTRIBUTE)
			library->AttributeList_AddAttribute(otf2->attributes, step->reference,
							    (OTF2_Type)step->type, value);
		else if (step->kind == STEP_ENTER)
			library->EvtWriter_Enter(writer, NULL, step->number, step->reference);
		else if (step->kind == STEP_LEAVE)
			library->EvtWriter_Leave(writer, otf2->attributes, step->number,
						 step->reference);
		else
			library->EvtWriter_ParameterString(writer, otf2->attributes, step->number,
							   0, step->reference);
	}
}

static void write_spool(struct otf2 *otf2, OTF2_EvtWriter *writer, const struct track *track)
{
	char *name = spool_name(track);
	char *path = format_string("%s/%s", otf2->destination->staging, name);
	FILE *spool = fopen(path, "r");
	struct step steps[256];
	for (size_t count; spool && (count = fread(steps, sizeof *steps, COUNT_OF(steps), spool));)
		write_steps(otf2, writer, steps, count);
	if (!spool || ferror(spool) || unlink(path) < 0)
		die(otf2->destination->name, "cannot read back %s: %s", name, strerror(errno));
	fclose(spool);
	free(path);
	free(name);
}

static void on_track_end(struct timeline *timeline, struct track *track)
{
	struct otf2 *otf2 = timeline->context;
	struct location *location = ARRAY_AT(otf2->locations, otf2->location_count, track->index);
	OTF2_EvtWriter *writer = otf2->library.Archive_GetEvtWriter(otf2->archive, track->index);
	if (location->has_spool)
		write_spool(otf2, writer, track);
	if (location->steps.size)
		write_steps(otf2, writer, (const void *)location->steps.bytes,
			    location->steps.size / sizeof(struct step));
	otf2->library.Archive_CloseEvtWriter(otf2->archive, writer);
	free(location->steps.bytes);
	location->steps = (struct buffer){0};
}

static void define_region(struct otf2 *otf2, const struct label *label)
{
	static const struct {
		const char *category;
		OTF2_RegionRole role;
		OTF2_Paradigm paradigm;
	} kinds[] = {
		{"mpi", OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_MPI},
		{"omp", OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_OPENMP},
		{"thread", OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_PTHREAD},
		{"sync", OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_PTHREAD},
		{"locks", OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_PTHREAD},
		{"io", OTF2_REGION_ROLE_FILE_IO, OTF2_PARADIGM_NONE},
		{"file", OTF2_REGION_ROLE_FILE_IO_METADATA, OTF2_PARADIGM_NONE},
		{"mark", OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER},
		{"region", OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER},
		{"flush", OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_MEASUREMENT_SYSTEM},
		{NULL, OTF2_REGION_ROLE_WRAPPER, OTF2_PARADIGM_NONE},
	};
	size_t kind = 0;
	while (kinds[kind].category && strcmp(kinds[kind].category, label->category) != 0)
		kind++;
	OTF2_StringRef name = string_reference(otf2, label->name);
	OTF2_StringRef category = string_reference(otf2, label->category);
	otf2->library.GlobalDefWriter_WriteRegion(otf2->definitions, (OTF2_RegionRef)label->id - 1,
						  name, name, category, kinds[kind].role,
						  kinds[kind].paradigm, OTF2_REGION_FLAG_NONE,
						  OTF2_UNDEFINED_STRING, 0, 0);
}

/* Node 0 is the root, and each host is a node below it. */
static OTF2_SystemTreeNodeRef define_host(struct otf2 *otf2, struct table *hosts, const char *loom)
{
	size_t size = strcspn(loom, ".");
	void **node = table_slot_bytes(hosts, loom, size);
	if (!*node) {
		*node = (void *)hosts->count;
		OTF2_StringRef name = made_string_reference(otf2, escape_to_utf8(loom, size));
		otf2->library.GlobalDefWriter_WriteSystemTreeNode(
			otf2->definitions, (OTF2_SystemTreeNodeRef)hosts->count, name,
			string_reference(otf2, "node"), 0);
	}
	return (OTF2_SystemTreeNodeRef)(uintptr_t)*node;
}

/* Frees `name`. */
static OTF2_StringRef name_with_id(struct otf2 *otf2, char *name, int id)
{
	OTF2_StringRef reference = made_string_reference(otf2, format_string("%s [%d]", name, id));
	free(name);
	return reference;
}

static void define_locations(struct otf2 *otf2, const struct timeline *timeline)
{
	const struct otf2_library *library = &otf2->library;
	OTF2_StringRef machine = string_reference(otf2, "machine");
	library->GlobalDefWriter_WriteSystemTreeNode(otf2->definitions, 0, machine, machine,
						     OTF2_UNDEFINED_SYSTEM_TREE_NODE);
	struct table hosts = {0}, groups = {0};
	for (size_t i = 0; i < timeline->track_count; i++) {
		const struct track *track = timeline->tracks[i];
		const struct process *process = track->thread->process;
		void **group = table_slot(&groups, process->index);
		if (!*group) {
			*group = (void *)groups.count;
			OTF2_SystemTreeNodeRef host =
				define_host(otf2, &hosts, process->loom ? process->loom : "");
			library->GlobalDefWriter_WriteLocationGroup(
				otf2->definitions, (OTF2_LocationGroupRef)groups.count - 1,
				name_with_id(otf2, track_process_name(track), process->pid),
				OTF2_LOCATION_GROUP_TYPE_PROCESS, host,
				OTF2_UNDEFINED_LOCATION_GROUP);
		}
		library->GlobalDefWriter_WriteLocation(
			otf2->definitions, i,
			name_with_id(otf2, track_name(track), track->thread->tid),
			OTF2_LOCATION_TYPE_CPU_THREAD, otf2->locations[i].event_count,
			(OTF2_LocationGroupRef)(uintptr_t)*group - 1);
	}
	table_clear(&hosts, NULL);
	table_clear(&groups, NULL);
}

static void on_finish(struct timeline *timeline)
{
	struct otf2 *otf2 = timeline->context;
	const struct otf2_library *library = &otf2->library;
	library->Archive_CloseEvtFiles(otf2->archive);
	/* Readers expect a file of definitions for each thread, even an empty one. */
	library->Archive_OpenDefFiles(otf2->archive);
	for (size_t i = 0; i < timeline->track_count; i++)
		library->Archive_CloseDefWriter(otf2->archive,
						library->Archive_GetDefWriter(otf2->archive, i));
	library->Archive_CloseDefFiles(otf2->archive);

	library->GlobalDefWriter_WriteClockProperties(
		otf2->definitions, 1000000000, 0, (uint64_t)timeline->now_ns,
		timeline->wall_origin_ns ? (uint64_t)timeline->wall_origin_ns
					 : OTF2_UNDEFINED_TIMESTAMP);
	library->GlobalDefWriter_WriteParameter(
		otf2->definitions, 0, string_reference(otf2, "note"), OTF2_PARAMETER_TYPE_STRING);
	TABLE_FOR_EACH (entry, &timeline->labels)
		define_region(otf2, entry->value);
	define_locations(otf2, timeline);
}

int otf2_export(struct export_job *job)
{
	static const struct timeline_hooks hooks = {
		.track_end = on_track_end,
		.enter = on_enter,
		.leave = on_leave,
		.note = on_note,
		.finish = on_finish,
		.must_nest = true,
		.wants_derived_values = true,
	};
	struct otf2 otf2 = {.destination = job->destination};
	otf2.archive = otf2_open(&otf2.library, job->destination->staging, job->destination->name);
	if (!otf2.archive)
		return -ENOENT;
	otf2.definitions = otf2.library.Archive_GetGlobalDefWriter(otf2.archive);
	otf2.attributes = otf2.library.AttributeList_New();
	int result = timeline_run(job, &hooks, &otf2);
	/* Readers refuse an archive with no location. */
	if (result == 0 && !otf2.location_count)
		result = fail(job->trace->directory, "no thread is selected");
	otf2.library.AttributeList_Delete(otf2.attributes);
	otf2.library.Archive_Close(otf2.archive);
	for (size_t i = 0; i < otf2.location_count; i++)
		free(otf2.locations[i].steps.bytes);
	free(otf2.locations);
	table_clear(&otf2.strings, NULL);
	return result;
}
#endif
