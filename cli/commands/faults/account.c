#include "cli/commands/faults/account.h"

#include "cli/analysis/endings.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/commands/faults/trial.h"
#include "cli/replay/sites.h"
#include "cli/replay/symbols/binary.h"

#include <fcntl.h>

enum { FRAMES_KEPT = 12 };

struct reading {
	struct account account;
	/* The serials of openings that were written since their last sync. */
	struct table unsynced;
};

/* Devices, the kernel's own files and the command's messages fail in none of the usual ways. */
static bool is_stored(const struct file *file)
{
	if (!file || file->kind != FILE_PATH || strcmp(file->name, trials_error_file()) == 0)
		return false;
	return path_is_under(file->name, "/dev/shm") ||
	       !(path_is_under(file->name, "/dev") || path_is_under(file->name, "/proc") ||
		 path_is_under(file->name, "/sys"));
}

static const struct file *target_of(const struct call *call)
{
	bool has_two = call->effect == EFFECT_COPY || call->effect == EFFECT_RENAME ||
		       call->effect == EFFECT_LINK;
	return has_two ? call->to_file : call->file;
}

static enum change change_of(struct reading *reading, const struct call *call)
{
	if (!is_stored(target_of(call)))
		return CHANGES_NOTHING;
	switch (call->effect) {
	case EFFECT_WRITE:
	case EFFECT_COPY:
		return CHANGES_BYTES;
	case EFFECT_FLUSH:
		return call_is(call->id, TRAIT_SYNCS_FILE_SYSTEM) ? CHANGES_DURABILITY
								  : CHANGES_NOTHING;
	case EFFECT_SYNC:
		return CHANGES_DURABILITY;
	case EFFECT_OPEN:
		return fields_number(call->fields, FIELD_OPEN_FLAGS, 0) & (O_CREAT | O_TRUNC)
			       ? CHANGES_BY_CREATING
			       : CHANGES_NOTHING;
	case EFFECT_RENAME:
	case EFFECT_LINK:
	case EFFECT_MAKE_DIRECTORY:
	case EFFECT_MAKE_NODE:
		return CHANGES_BY_CREATING;
	case EFFECT_REMOVE:
		return CHANGES_BY_REMOVING;
	case EFFECT_RESIZE:
		return CHANGES_SIZE;
	case EFFECT_ATTRIBUTES:
		return CHANGES_ATTRIBUTES;
	case EFFECT_CLOSE:
		return call->opening && table_remove(&reading->unsynced, call->opening->serial)
			       ? CHANGES_BY_CLOSING
			       : CHANGES_NOTHING;
	default:
		return CHANGES_NOTHING;
	}
}

static struct file_account *account_of_file(struct account *account, const struct file *file)
{
	struct file_account *found =
		table_object_bytes(&account->files, file->name, strlen(file->name), sizeof *found);
	found->name = found->name ?: table_last_key(&account->files);
	return found;
}

const struct file_account *account_find_file(const struct account *account, const char *name)
{
	return table_get_bytes(&account->files, name, strlen(name));
}

static bool is_worth_failing(const struct call *call, enum change change)
{
	const struct file *file = target_of(call);
	if (call->effect == EFFECT_CLOSE || (call->effect == EFFECT_WRITE && !call->bytes))
		return change == CHANGES_BY_CLOSING;
	if (call->effect == EFFECT_DUP)
		return fields_has(call->fields, FIELD_NEW_FD) && call->id != CALL_dup2 &&
		       call->id != CALL_dup3;
	if (call_moves_bytes(call) || call->effect == EFFECT_SYNC || call->effect == EFFECT_FLUSH)
		return is_stored(file) || (file && file->kind == FILE_SOCKET);
	return true;
}

/* libc goes on by itself after a short write of stdio's, and a file's read is short only at its
 * end. */
static bool is_divisible(const struct call *call, const struct attempt *attempt)
{
	const struct module *caller = symbols_of_frame(call->image, call->site)->module;
	bool is_direct = !caller || !binary_is_runtime(caller->path);
	return call->bytes > 1 && is_direct &&
	       (call->effect != EFFECT_READ || attempt->file_kind == FILE_SOCKET);
}

static void add_to_place(struct account *account, const struct call *call, struct attempt *attempt,
			 uint64_t done)
{
	uint64_t hash = (uint64_t)call->fields->numbers[FIELD_PLACE];
	struct place_account *place = table_object(&account->places, hash, sizeof *place);
	place->hash = hash;
	place->call_id = call->id;
	place->done += done;
	attempt->ordinal = ++place->count;
	bool took_effect = call_succeeded(call) ||
			   (call->effect == EFFECT_EXEC && call->outcome == OUTCOME_UNFINISHED);
	if (!took_effect || !is_worth_failing(call, attempt->change))
		return;
	if (!place->first.ordinal) {
		place->first = *attempt;
		place->site = site_of(call);
	}
	if (!place->first_divisible.ordinal && is_divisible(call, attempt))
		place->first_divisible = *attempt;
	/* A process's death undoes nothing that a sync or a close would keep. */
	if (attempt->change && attempt->change != CHANGES_DURABILITY &&
	    attempt->change != CHANGES_BY_CLOSING)
		ARRAY_APPEND(place->changes, place->change_count, attempt->ordinal);
}

static void on_call(void *context, const struct call *call)
{
	struct reading *reading = context;
	struct account *account = &reading->account;
	const struct file *file = target_of(call);
	struct attempt attempt = {.change = change_of(reading, call), .size = call->bytes};
	if (file) {
		attempt.file_kind = file->kind;
		attempt.file = account_of_file(account, file);
	}
	uint64_t done = call_moves_bytes(call) ? call->bytes : call_succeeded(call);
	if (attempt.file)
		attempt.file->done[attempt.change] += done;
	const struct opening *opening =
		call->effect == EFFECT_COPY ? call->to_opening : call->opening;
	if (opening && attempt.change == CHANGES_BYTES)
		*table_slot(&reading->unsynced, opening->serial) = reading;
	if (opening && attempt.change == CHANGES_DURABILITY && done)
		table_remove(&reading->unsynced, opening->serial);
	if (fields_has(call->fields, FIELD_PLACE))
		add_to_place(account, call, &attempt, done);
	if (fields_has(call->fields, FIELD_INJECTED) && !account->fault.ordinal)
		account->fault = attempt;
}

static void name_place(struct place_account *place)
{
	const struct place *frames[FRAMES_KEPT], *line = site_place(&place->site);
	place->program = copy_string(place->site.image->program);
	place->place = copy_string(line ? line->text : place->program);
	for (size_t i = 0, count = site_frames(&place->site, frames, FRAMES_KEPT); i < count; i++)
		if (!frames[i]->module || !binary_is_runtime(frames[i]->module->path))
			strings_add(&place->stack, "%s", frames[i]->text);
}

static void note_crash(struct account *account, const struct process *process)
{
	struct site site = process_fatal_site(process);
	const struct place *place = site_place(&site);
	account->crash_count++;
	free(account->crash);
	account->crash = format_string("%s died of %s%s%s", process->image->program,
				       process_ending_label(process).text, place ? " in " : "",
				       place ? place->text : "");
}

static void note_gaps(struct account *account, const struct replay *replay)
{
	for (size_t i = 0; i < replay->unseen_child_count; i++) {
		const struct unseen_child *child = &replay->unseen_children[i];
		char *program = command_program(child->command);
		strings_add(&account->gaps, "a child (%s) left no trace: %s",
			    *program ? program : "forked",
			    obstacle_explain(child->obstacle, child->status, &replay->loss));
		free(program);
	}
	for (size_t i = 0; i < replay->process_count; i++) {
		const struct process *process = replay->processes[i];
		if (process->ending == ENDING_EXEC)
			strings_add(&account->gaps, "what %s went on to run left no trace: %s",
				    process->image->program,
				    obstacle_explain(process->obstacle, process->status,
						     &replay->loss));
	}
	if (loss_is_any(&replay->loss))
		strings_add(&account->gaps, "the trace lost events");
}

struct account account_read(const char *directory, bool names_places)
{
	static const struct replay_hooks hooks = {.call_end = on_call, .is_quiet = true};
	struct reading reading = {0};
	struct trace *trace = trace_open(directory, NULL);
	struct replay *replay = trace ? replay_run(trace, &hooks, &reading) : NULL;
	if (!replay)
		exit(EXIT_TROUBLE);
	TABLE_FOR_EACH (entry, &reading.account.places) {
		struct place_account *place = entry->value;
		if (names_places && place->first.ordinal)
			name_place(place);
	}
	for (size_t i = 0; i < replay->process_count; i++)
		if (process_has_crashed(replay->processes[i]))
			note_crash(&reading.account, replay->processes[i]);
	note_gaps(&reading.account, replay);
	table_clear(&reading.unsynced, NULL);
	replay_free(replay);
	trace_close(trace);
	return reading.account;
}

static void free_place(void *value)
{
	struct place_account *place = value;
	free(place->changes);
	free(place->program);
	free(place->place);
	strings_free(&place->stack);
	free(place);
}

void account_free(struct account *account)
{
	table_clear(&account->places, free_place);
	table_clear(&account->files, free);
	free(account->crash);
	strings_free(&account->gaps);
}
