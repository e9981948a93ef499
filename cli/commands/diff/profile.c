#include "cli/commands/diff/profile.h"
#include "cli/evidence/doubts.h"
#include "cli/evidence/markers.h"
#include "cli/evidence/pass.h"

#include <ctype.h>
#include <fcntl.h>

const struct measure_info measures[MEASURE_COUNT] = {
	{"processes", "processes", QUANTITY_COUNT},
	{"threads", "threads", QUANTITY_COUNT},
	{"calls", "calls", QUANTITY_COUNT},
	{"errors", "errors", QUANTITY_COUNT},
	{"files", "files", QUANTITY_COUNT},
	{"read_bytes", "read-bytes", QUANTITY_BYTES},
	{"written_bytes", "written-bytes", QUANTITY_BYTES},
	{"lock_waits", "lock-waits", QUANTITY_COUNT},
	{"lock_wait_ns", "lock-wait-time", QUANTITY_DURATION},
	{"wait_ns", "wait-time", QUANTITY_DURATION},
	{"duration_ns", "duration", QUANTITY_DURATION},
};

struct file_use {
	const struct file *file;
	struct figures *figures;
	bool was_created;
};

struct reading {
	struct profile *profile;
	struct question question;
	/* By index, to spare a look-up by name for each call. */
	struct file_use *files;
	struct figures **calls;
	size_t file_count, call_count;
};

static void add(struct profile *profile, struct figures *row, enum measure measure, uint64_t amount)
{
	row->of[measure] += amount;
	profile->totals.of[measure] += amount;
}

static struct file_use *use_file(struct reading *reading, const struct file *file)
{
	struct file_use *use = ARRAY_AT(reading->files, reading->file_count, file->index);
	if (!use->file) {
		use->file = file;
		use->figures = profile_row(&reading->profile->sections[SECTION_FILE], file->name);
		add(reading->profile, use->figures, MEASURE_FILES, file->kind == FILE_PATH);
	}
	return use;
}

static void add_bytes(struct reading *reading, const struct opening *opening, enum measure measure,
		      uint64_t bytes)
{
	if (!opening)
		return;
	/* Where the output goes is the harness's choice, and often new for each run. */
	bool is_inherited = !opening->opener && opening->file->kind == FILE_PATH;
	struct figures *row =
		is_inherited ? profile_row(&reading->profile->sections[SECTION_FILE], "<inherited>")
			     : use_file(reading, opening->file)->figures;
	add(reading->profile, row, measure, bytes);
}

static void note_temporary(struct reading *reading, const struct file *file)
{
	*table_slot_bytes(&reading->profile->temporary_paths, file->name, strlen(file->name)) =
		reading->profile;
}

/* Many programs draw their own random names, and make sure that they are new. */
static bool has_random_name(const struct call *call, bool is_new)
{
	const char *name = basename(call->file->name);
	return strstr(call->name, "temp") || strcmp(call->image->program, "mktemp") == 0 ||
	       (is_new && (strcasestr(name, "tmp") || strcasestr(name, "temp")));
}

static void note_name(struct reading *reading, const struct call *call)
{
	int64_t flags = fields_number(call->fields, FIELD_OPEN_FLAGS, 0);
	struct file_use *use = use_file(reading, call->file);
	bool makes_directory = call->effect == EFFECT_MAKE_DIRECTORY;
	if (makes_directory || flags & O_CREAT) {
		use->was_created = true;
		if (has_random_name(call, makes_directory || flags & O_EXCL))
			note_temporary(reading, call->file);
	}
	if (use->was_created && (call->effect == EFFECT_REMOVE || call->effect == EFFECT_RENAME))
		note_temporary(reading, call->file);
}

static void note_files(struct reading *reading, const struct call *call)
{
	uint64_t effect = UINT64_C(1) << call->effect;
	if (effect & (EFFECTS(READ) | EFFECTS(COPY)))
		add_bytes(reading, call->opening, MEASURE_READ_BYTES, call->bytes);
	if (effect & (EFFECTS(WRITE) | EFFECTS(COPY)))
		add_bytes(reading, call->effect == EFFECT_COPY ? call->to_opening : call->opening,
			  MEASURE_WRITTEN_BYTES, call->bytes);
	if (call->file &&
	    effect & (EFFECTS(OPEN) | EFFECTS(MAKE_DIRECTORY) | EFFECTS(REMOVE) | EFFECTS(RENAME)))
		note_name(reading, call);
	if (call->to_file && effect & (EFFECTS(RENAME) | EFFECTS(LINK)))
		use_file(reading, call->to_file)->was_created = true;
}

static void on_call(void *context, const struct call *call)
{
	struct reading *reading = context;
	struct profile *profile = reading->profile;
	struct figures **row = ARRAY_AT(reading->calls, reading->call_count, call->name_index);
	if (!*row)
		*row = profile_row(&profile->sections[SECTION_CALL], call->name);
	/* Whether a lock is contended is a matter of timing, not of what the program does. */
	if (call->image->levels[call->id] != LEVEL_CONTENDED) {
		add(profile, *row, MEASURE_CALLS, 1);
		add(profile, *row, MEASURE_ERRORS, call->error != 0);
	}
	uint64_t duration_ns = (uint64_t)(call->end_ns - call->start_ns);
	if (call->waited && LOCK_EFFECTS >> call->effect & 1) {
		profile->totals.of[MEASURE_LOCK_WAITS]++;
		profile->totals.of[MEASURE_LOCK_WAIT_NS] += duration_ns;
	}
	if (call->waited && WAIT_EFFECTS >> call->effect & 1)
		add(profile, *row, MEASURE_WAIT_NS, duration_ns);
	if (call_succeeded(call))
		note_files(reading, call);
}

static void on_record(void *context, struct thread *thread, enum record_kind kind,
		      const struct fields *fields, int64_t clock_ns)
{
	(void)clock_ns;
	struct profile *profile = ((struct reading *)context)->profile;
	if (kind != RECORD_IMAGE)
		return;
	bool is_first = !profile->directory;
	struct text directory = fields_text(fields, FIELD_CWD);
	if (is_first)
		profile->directory = copy_bytes(directory.bytes, directory.size);
	const unsigned char *levels = thread->process->image->levels;
	for (int id = 0; id < CALL_ID_LIMIT; id++)
		if (is_first || levels[id] < profile->levels[id])
			profile->levels[id] = levels[id];
}

/* worker-1 and worker-17 are two of a kind. */
static char *without_numbers(const char *name)
{
	char *plain = copy_string(name), *to = plain;
	for (const char *from = name; *from; from++)
		if (!isdigit((unsigned char)*from))
			*to++ = *from;
		else if (!isdigit((unsigned char)from[1]))
			*to++ = '#';
	*to = '\0';
	return plain;
}

static void count_lives(struct profile *profile, const struct replay *replay)
{
	for (size_t i = 0; i < replay->thread_count; i++) {
		const struct thread *thread = replay->threads[i];
		*table_slot(&profile->ids, (uint64_t)thread->tid) = profile;
		if (markers_have_process(thread->process))
			continue;
		const struct image *image = markers_last_own_image(thread->process);
		bool is_main = thread->tid == thread->process->pid;
		char *name = without_numbers(is_main ? image->program : thread->name);
		add(profile, profile_row(&profile->sections[SECTION_THREAD], name), MEASURE_THREADS,
		    1);
		free(name);
	}
	for (size_t i = 0; i < replay->process_count; i++)
		if (!markers_have_process(replay->processes[i]))
			add(profile,
			    profile_row(&profile->sections[SECTION_PROGRAM],
					markers_last_own_image(replay->processes[i])->program),
			    MEASURE_PROCESSES, 1);
	profile->totals.of[MEASURE_DURATION_NS] = (uint64_t)(replay->end_ns - replay->start_ns);
}

static void on_finish(void *context, const struct replay *replay)
{
	struct reading *reading = context;
	doubts_collect(&reading->profile->doubts, &reading->question, replay);
	count_lives(reading->profile, replay);
}

struct profile *profile_read(const char *directory, const struct call_set *needed)
{
	static const struct pass_hooks hooks = {on_call, on_record, on_finish};
	struct reading reading = {.profile = allocate(sizeof *reading.profile)};
	question_need_calls(&reading.question, needed, LEVEL_CONTENDED);
	struct trace *trace = trace_open(directory, NULL);
	struct replay *replay = trace ? pass_run(trace, &hooks, &reading) : NULL;
	if (replay) {
		replay_free(replay);
	} else {
		free(reading.profile);
		reading.profile = NULL;
	}
	trace_close(trace);
	free(reading.files);
	free(reading.calls);
	return reading.profile;
}
