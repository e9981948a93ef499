#include "cli/evidence/doubts.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/base/table.h"
#include "cli/base/units.h"
#include "cli/evidence/markers.h"
#include "cli/evidence/unseen.h"

enum {
	NAMES_SHOWN = 8,
	/* libc writes a few bytes on its own, as in eventfd_write(). */
	UNEXPLAINED_BYTES_ALLOWED = 4096,
};

static const struct time_span always = {INT64_MIN, INT64_MAX};
static uint64_t *written_by_thread;
static size_t written_count;

void doubts_note_call(const struct call *call)
{
	if (call->effect == EFFECT_WRITE || call->effect == EFFECT_COPY)
		*ARRAY_AT(written_by_thread, written_count, call->thread->index) += call->bytes;
}

void doubts_clear(void)
{
	written_count = 0;
}

static void doubt_name(struct strings *doubts, const struct filter *filter, unsigned kinds,
		       const char *noun, struct strings *known)
{
	struct strings wanted = {0};
	for (size_t i = 0; i < filter->argument_count; i++)
		if (kinds >> filter->arguments[i].kind & 1 && filter->arguments[i].text)
			strings_add(&wanted, "'%s'", filter->arguments[i].text);
	char *patterns = strings_join(&wanted, NAMES_SHOWN),
	     *list = strings_join(known, NAMES_SHOWN);
	strings_add(doubts, "no %s matches %s; the trace has: %s", noun, patterns, list);
	free(patterns);
	free(list);
	strings_free(&wanted);
	strings_free(known);
}

static void doubt_thread_name(struct strings *doubts, struct question *question,
			      const struct replay *replay)
{
	for (size_t i = 0; i < replay->thread_count; i++)
		if (scope_has_thread(&question->filter, replay->threads[i]))
			return;
	struct strings known = {0};
	for (size_t i = 0; i < replay->thread_count; i++)
		if (!markers_have_process(replay->threads[i]->process))
			strings_add(&known, "%s", replay->threads[i]->name);
	doubt_name(doubts, &question->filter, BY_THREAD, "thread", &known);
}

static void doubt_program_name(struct strings *doubts, struct question *question,
			       const struct replay *replay)
{
	for (size_t i = 0; i < replay->process_count; i++)
		if (scope_has_process(&question->filter, replay->processes[i]))
			return;
	struct strings known = {0};
	for (size_t i = 0; i < replay->process_count; i++)
		for (struct image *image = replay->processes[i]->image; image;
		     image = image->previous)
			if (!markers_have_image(image))
				strings_add(&known, "%s", image->program);
	doubt_name(doubts, &question->filter, BY_PROCESS, "program", &known);
}

static void doubt_phase_name(struct strings *doubts, struct question *question,
			     const struct replay *replay)
{
	struct strings known = {0};
	TABLE_FOR_EACH (entry, replay_phase_names(replay))
		strings_add(&known, "%s", entry->key);
	doubt_name(doubts, &question->filter, BY(PHASE), "phase", &known);
}

static void doubt_levels(struct strings *doubts, struct question *question,
			 const struct image *image)
{
	unsigned groups_named = 0;
	for (int id = 0; id < CALL_ID_LIMIT; id++) {
		const struct call_info *call = &call_table[id];
		if (image->levels[id] >= question->needs[id])
			continue;
		/* An audit names descriptors by itself, and sees a look-up by its traffic. */
		bool is_beyond_audit = image->is_audited && !effect_is_audited(call->effect);
		if (is_beyond_audit && !(question->effects >> call->effect & 1))
			continue;
		if (is_beyond_audit && image->lacks_library) {
			strings_add(doubts, "%s loaded no library, and --audit does not see %s",
				    image->program, call->name);
			return;
		}
		int group = call->is_lock && question->needs[id] == LEVEL_ALWAYS ? GROUP_LOCKS
										 : call->group;
		if (groups_named >> group & 1)
			continue;
		groups_named |= 1U << group;
		strings_add(
			doubts,
			"%s was %s; trace with the group '%s', as in 'ovnitrace run --calls +%s'",
			call->name,
			image->levels[id] ? "recorded only when contended" : "not recorded",
			call_group_names[group], call_group_names[group]);
	}
}

static void doubt_process(struct strings *doubts, struct question *question,
			  const struct replay *replay, const struct process *process,
			  struct time_span span)
{
	const char *program = process->image->program;
	if (process->ending == ENDING_EXEC)
		strings_add(doubts, "the trace lost sight of %s (pid %d) at an exec: %s", program,
			    process->pid,
			    obstacle_explain(process->obstacle, process->status, &replay->loss));
	if (process_vanished_in_exec(process))
		strings_add(doubts,
			    "the trace lost sight of %s (pid %d) at an exec: " VANISHED_IN_EXEC,
			    program, process->pid);
	/* It may yet become or start any program. */
	if (process->ending == ENDING_RUNNING && !process->window && span.end_ns == INT64_MAX)
		strings_add(doubts,
			    "%s (pid %d) is still running; wait for it, or narrow to a phase that "
			    "is over",
			    program, process->pid);
	bool is_in_scope = false;
	for (const struct image *image = process->image; image; image = image->previous) {
		if (markers_have_image(image) || !filter_image(&question->filter, image))
			continue;
		is_in_scope = true;
		if (image->is_recorded)
			doubt_levels(doubts, question, image);
		else if (!process->first_thread->loss.threads)
			strings_add(doubts,
				    "ovnitrace did not trace pid %d; start it with 'ovnitrace run'",
				    process->pid);
	}
	if (is_in_scope && history_paused_during(process, span))
		strings_add(doubts,
			    "%s (pid %d) paused tracing; narrow to a phase without the pause",
			    program, process->pid);
}

/* The kernel's own count shows writes that went around libc. */
static void doubt_written_bytes(struct strings *doubts, struct question *question,
				const struct thread *thread)
{
	const struct process *process = thread->process;
	uint64_t traced = thread->index < written_count ? written_by_thread[thread->index] : 0;
	if (thread->written_bytes < 0 ||
	    (uint64_t)thread->written_bytes <= traced + UNEXPLAINED_BYTES_ALLOWED ||
	    !scope_has_process(&question->filter, process) ||
	    !scope_has_thread(&question->filter, thread) || history_paused_during(process, always))
		return;
	strings_add(doubts,
		    "%s (pid %d) wrote %s that no traced call explains, as direct system calls do; "
		    "trace "
		    "with 'ovnitrace run --audit'",
		    process->image->program, process->pid,
		    human_bytes((uint64_t)thread->written_bytes - traced).text);
}

static void doubt_whole_trace(struct strings *doubts, const struct replay *replay)
{
	const struct loss *loss = &replay->loss;
	char *text = loss_to_string(loss);
	if (loss->error == ERROR_DELETED)
		strings_add(doubts,
			    "%s; put it out of the program's way with 'ovnitrace run -o DIR'",
			    text);
	else if (loss->error == ERROR_UNTRACEABLE)
		strings_add(doubts, "%s; trace with 'ovnitrace run --audit'", text);
	else if (loss->error == ERROR_QUOTA)
		strings_add(doubts, "events were dropped at the size limit; raise --max-size");
	else if (loss->damage)
		strings_add(doubts, "%s; trace again", text);
	else if (loss_is_any(loss) && loss->error)
		strings_add(doubts, "events were lost (%s); remove the cause and trace again",
			    strerror(loss->error));
	else if (loss_is_any(loss))
		strings_add(doubts, "events were lost to flight mode; trace with '--mode stream'");
	free(text);
	if (replay->has_windows)
		strings_add(doubts,
			    "tracing was paused outside its windows; trace without --paused");
	for (size_t i = 0; i < replay->unseen_child_count; i++) {
		const struct unseen_child *child = &replay->unseen_children[i];
		char *program = command_program(child->command);
		strings_add(doubts, "a child of %s (%s) left no trace: %s",
			    child->origin.thread->process->image->program,
			    *program ? program : "forked",
			    obstacle_explain(child->obstacle, child->status, &replay->loss));
		free(program);
	}
}

void doubts_collect(struct strings *doubts, struct question *question, const struct replay *replay)
{
	struct filter *filter = &question->filter;
	struct time_span span = always;
	if (filter->kinds & BY(PHASE) && !history_phase_span(filter, &span))
		doubt_phase_name(doubts, question, replay);
	if (filter->from_ns > replay->end_ns - replay->start_ns)
		strings_add(doubts, "--from lies past the end of the trace, at %s",
			    human_duration(replay->end_ns - replay->start_ns).text);
	if (filter->kinds & BY_PROCESS && !question->asks_if_name_occurs)
		doubt_program_name(doubts, question, replay);
	if (filter->kinds & BY_THREAD && !question->asks_if_name_occurs)
		doubt_thread_name(doubts, question, replay);
	for (size_t i = 0; i < replay->process_count; i++)
		if (!markers_have_process(replay->processes[i]))
			doubt_process(doubts, question, replay, replay->processes[i], span);
	doubt_whole_trace(doubts, replay);
	unseen_collect(doubts, question, replay, span.end_ns);
	if (!question->needs[CALL_write])
		return;
	for (size_t i = 0; i < replay->thread_count && !doubts->count; i++)
		doubt_written_bytes(doubts, question, replay->threads[i]);
}
