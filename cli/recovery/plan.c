/* Decides, without changing anything, what each stream needs. */
#include "base/files.h"
#include "cli/base/memory.h"
#include "cli/recovery/mend.h"
#include "writer/format/loom.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct ward *mending_ward(struct mending *mending, size_t index)
{
	const struct system_loom *loom = mending->system.threads[index].loom;
	return table_object(&mending->wards, (uintptr_t)loom, sizeof(struct ward));
}

int bedside_open(struct bedside *bedside, struct mending *mending, size_t index, int64_t stop_ns)
{
	const struct stream *stream = &mending->system.trace.streams[index];
	struct ward *ward = mending_ward(mending, index);
	*bedside = (struct bedside){
		.directory_fd =
			open_beneath(mending->repair->directory, stream->relative_directory),
		.scan = {.thread.declarations = &mending->used,
			 .clock_offset_ns = mending->system.threads[index].loom->clock_offset_ns,
			 .has_records = stream->format > 0,
			 .skips_unordered = true,
			 .stop_ns = stop_ns}};
	int fd = bedside->events_fd =
		bedside->directory_fd < 0 ? bedside->directory_fd
					  : file_open(bedside->directory_fd, EVENTS_NAME, O_RDONLY);
	struct stat status = {0};
	int result = fd == -ENOENT ? 0 : fd < 0 ? fd : fstat(fd, &status) < 0 ? -errno : 0;
	bedside->size = (uint64_t)status.st_size;
	mending->used.cpu_count = ward->cpu_count;
	if (result == 0)
		result = scan_file(&bedside->scan, fd, bedside->size);
	ward->cpu_count = mending->used.cpu_count;
	if (result < 0)
		fail(stream->directory, "cannot read " EVENTS_NAME ": %s", strerror(-result));
	return result;
}

void bedside_close(struct bedside *bedside)
{
	file_close(bedside->events_fd);
	file_close(bedside->directory_fd);
	thread_rules_free(&bedside->scan.thread);
}

static bool is_plain_or_absent(int directory_fd, const char *name)
{
	struct stat status;
	if (fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT;
	return S_ISREG(status.st_mode) && faccessat(directory_fd, name, R_OK, 0) == 0;
}

/* Whatever cannot be admitted stays as it is, for the final check to name. */
static void admit(struct mending *mending, size_t index)
{
	struct stream *stream = &mending->system.trace.streams[index];
	struct patient *patient = &mending->patients[index];
	int fd = open_beneath(mending->repair->directory, stream->relative_directory);
	cJSON *metadata = NULL;
	if (fd >= 0 && is_plain_or_absent(fd, METADATA_NAME) && is_plain_or_absent(fd, EVENTS_NAME))
		metadata = identity_load(&mending->system, stream, fd, &patient->is_unfinished,
					 &patient->needs_printing);
	struct fault fault;
	patient->is_eligible = metadata &&
			       system_add_stream(&mending->system, stream, metadata, &fault) &&
			       stream->is_thread &&
			       !survey_is_unsealed(&mending->survey, stream->relative_directory);
	patient->was_mended =
		faccessat(fd, METADATA_NAME ".orig", F_OK, AT_SYMLINK_NOFOLLOW) == 0 ||
		faccessat(fd, EVENTS_NAME ".orig", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
	cJSON_Delete(metadata);
	file_close(fd);
}

/* Blocks that were reserved but never written read as zeros, from within an event on. */
static bool ends_in_zeros(const struct bedside *bedside)
{
	uint8_t tail[EVENT_HEADER_SIZE], zeros[EVENT_HEADER_SIZE] = {0};
	return bedside->size >= sizeof tail &&
	       pread(bedside->events_fd, tail, sizeof tail, (off_t)(bedside->size - sizeof tail)) ==
		       sizeof tail &&
	       memcmp(tail, zeros, sizeof tail) == 0;
}

static bool is_dead(const struct mending *mending, const struct stream *stream,
		    const struct bedside *bedside)
{
	const struct repair *repair = mending->repair;
	enum liveness liveness = repair->is_copy ? DEAD
						 : stream_liveness(stream, bedside->directory_fd,
								   bedside->events_fd);
	if (liveness == ALIVE)
		repair_tell(repair, ACTION_RUNNING, stream->directory, "its thread still runs");
	else if (liveness == UNSURE && !repair->force)
		repair_tell(repair, ACTION_UNSURE, stream->directory,
			    "its thread may still run, on host '%.*s'; if not, use --force",
			    (int)loom_host_length(stream->loom), stream->loom);
	else
		return true;
	return false;
}

/* A finished stream that breaks a rule halfway was not cut: it is wrong, and
 * dropping the rest of it would only hide that. */
static void diagnose(struct mending *mending, size_t index, struct bedside *bedside)
{
	struct patient *patient = &mending->patients[index];
	struct scan *scan = &bedside->scan;
	enum rule rule = scan->thread.fault.rule;
	if (scan->event_count && scan->first_ns < mending->start_ns)
		mending->start_ns = scan->first_ns;
	mending->shares |= scan->thread.depends_on_others;
	bool is_cut = rule == RULE_CUT_EVENT || patient->is_unfinished || ends_in_zeros(bedside);
	patient->needs_closing = rule ? is_cut : !thread_rules_end(&scan->thread);
	if (rule == RULE_HEADER ||
	    ((patient->needs_closing || patient->is_unfinished) &&
	     !is_dead(mending, &mending->system.trace.streams[index], bedside)))
		*patient = (struct patient){0};
}

static int examine(struct mending *mending, size_t index)
{
	const struct system_thread *thread = &mending->system.threads[index];
	struct ward *ward = mending_ward(mending, index);
	ward->has_ranks |= thread->process->rank_count > 0;
	if (!ward->cpu_count) {
		ward->cpu_count = 1;
		TABLE_FOR_EACH (entry, &thread->loom->cpus) {
			size_t count = (size_t)entry->value;
			if (count > (size_t)ward->cpu_count && count <= LEARNT_CPU_LIMIT)
				ward->cpu_count = (int)count;
		}
	}
	if (mending->repair->trusts_finished && !mending->patients[index].is_unfinished)
		return 0;
	struct bedside bedside;
	int result = bedside_open(&bedside, mending, index, 0);
	if (result == 0)
		diagnose(mending, index, &bedside);
	bedside_close(&bedside);
	return result;
}

/* The emulator wants a rank of all processes in a loom or of none. One that lost
 * its rank moves to a loom of its own kind, and so must all its streams. */
static void plan_looms(struct mending *mending)
{
	struct system *system = &mending->system;
	struct table shaken = {0};
	for (size_t i = 0; i < system->trace.stream_count; i++) {
		if (!mending->patients[i].is_eligible || !mending->patients[i].is_unfinished)
			continue;
		mending->patients[i].declares = !shaken.count;
		*table_slot(&shaken, (uintptr_t)system->threads[i].loom) = system;
		*table_slot(&shaken, (uintptr_t)system->threads[i].process) = system;
	}
	struct table split = {0};
	for (size_t i = 0; i < system->trace.stream_count; i++) {
		const struct system_thread *thread = &system->threads[i];
		struct patient *patient = &mending->patients[i];
		patient->leaves_loom = patient->is_eligible &&
				       mending_ward(mending, i)->has_ranks &&
				       !thread->process->rank_count &&
				       table_get(&shaken, (uintptr_t)thread->process);
		if (patient->leaves_loom)
			*table_slot(&split, (uintptr_t)thread->loom) = system;
	}
	for (size_t i = 0; i < system->trace.stream_count; i++) {
		const struct system_loom *loom = system->threads[i].loom;
		struct patient *patient = &mending->patients[i];
		if (!patient->is_eligible || !table_get(&shaken, (uintptr_t)loom))
			continue;
		struct ward *ward = mending_ward(mending, i);
		bool lacks_cpus = loom->cpus.count < (size_t)ward->cpu_count ||
				  table_get(&split, (uintptr_t)loom);
		patient->lists_cpus = patient->leaves_loom || (lacks_cpus && !ward->has_lister);
		ward->has_lister |= !patient->leaves_loom;
	}
	table_clear(&shaken, NULL);
	table_clear(&split, NULL);
}

int mending_plan(struct mending *mending)
{
	struct system *system = &mending->system;
	for (size_t i = 0; i < system->trace.stream_count; i++)
		admit(mending, i);
	char *path = path_join(system->trace.directory, OFFSETS_NAME);
	int result = system_load_offsets(system, path, &(size_t){0}, &(struct fault){0});
	free(path);

	mending->used = system->declarations;
	/* Only a thread that did not finish can have taken declarations with it. */
	for (size_t i = 0; i < system->trace.stream_count; i++)
		mending->used.learns |= mending->patients[i].is_unfinished;
	mending->start_ns = INT64_MAX;
	for (size_t i = 0; i < system->trace.stream_count && result == 0; i++)
		if (mending->patients[i].is_eligible)
			result = examine(mending, i);
	if (mending->start_ns == INT64_MAX)
		mending->start_ns = 0;
	plan_looms(mending);
	return result;
}
