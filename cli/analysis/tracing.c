/* What tracing cost, what it lost, and what it could not see. */
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

#include <ctype.h>

/* The loader's reads, for one, go through no traced call. */
enum { UNEXPLAINED_FLOOR = 256 * 1024 };

#define UNEXPLAINED_READS "unexplained_reads"

struct spot {
	const char *kind;
	char *text;
	/* -1 if it is not of one process. */
	int pid;
	int64_t bytes;
};

struct tracing {
	int64_t flush_ns;
	uint64_t flush_count, pause_count;
	/* By process index, the file of its last exec. */
	struct table execs;
	/* The names of such programs, as keys. */
	struct table without_library;
	struct spot *spots;
	size_t spot_count;
};

static void on_flush(void *context, struct thread *thread, int64_t start_ns, int64_t end_ns)
{
	(void)thread;
	struct tracing *tracing = context;
	tracing->flush_ns += end_ns - start_ns;
	tracing->flush_count++;
}

static void on_phase(void *context, const struct phase *phase)
{
	((struct tracing *)context)->pause_count += phase->kind == PHASE_IS_PAUSE;
}

static void add_exec(struct analysis *analysis, void *state, const struct call *call,
		     enum activity activity)
{
	(void)analysis, (void)activity;
	struct tracing *tracing = state;
	if (call->effect == EFFECT_EXEC)
		*table_slot(&tracing->execs, call->thread->process->index) = call->file;
}

static void add_spot(struct tracing *tracing, const char *kind, int pid, int64_t bytes, char *text)
{
	ARRAY_APPEND(tracing->spots, tracing->spot_count, (struct spot){kind, text, pid, bytes});
}

static void add_untraced(struct tracing *tracing, int pid, const char *command, const char *cause)
{
	add_spot(tracing, "untraced_child", pid ? pid : -1, -1,
		 format_string("'%s' left no trace: %s.", *command ? command : "a child", cause));
}

static void add_without_library(struct tracing *tracing, const char *program)
{
	void **slot = table_slot_bytes(&tracing->without_library, program, strlen(program));
	if (!*slot)
		add_spot(tracing, "no_library", -1, -1,
			 format_string("%s loaded no library, so its locks, sleeps and polls count "
				       "as running.",
				       program));
	*slot = tracing;
}

static void add_unexplained(struct tracing *tracing, const struct process *process, int64_t bytes,
			    const char *kind, const char *verb)
{
	if (bytes >= UNEXPLAINED_FLOOR)
		add_spot(tracing, kind, process->pid, bytes,
			 format_string("%s (pid %d) %s %s that no traced call explains.",
				       process->image->program, process->pid, verb,
				       human_bytes((uint64_t)bytes).text));
}

static void add_groups_off(struct tracing *tracing, const struct replay *replay)
{
	static const int probes[] = {
		CALL_pthread_cond_wait, CALL_read, CALL_open, CALL_connect, CALL_poll,
		CALL_nanosleep,		CALL_fork};
	for (size_t i = 0; i < COUNT_OF(probes); i++) {
		int group = call_table[probes[i]].group;
		const struct process *found = NULL;
		for (size_t j = 0; j < replay->process_count && !found; j++) {
			const struct image *image = replay->processes[j]->image;
			/* A foreign trace has no levels, so not even this one. */
			for (int id = 0; image->levels[CALL_pthread_create] && id < CALL_ID_LIMIT;
			     id++)
				if (call_table[id].group == group && call_table[id].name[0] &&
				    image->levels[id] == LEVEL_OFF)
					found = image->process;
		}
		if (found)
			add_spot(tracing, "calls_off", -1, -1,
				 format_string("Calls of the group %s were switched off.",
					       call_group_names[group]));
	}
}

static void find_spots(struct analysis *analysis, struct tracing *tracing)
{
	const struct replay *replay = analysis->replay;
	struct strings doubts = {0};
	library_calls_doubts(&replay->library_calls, NULL, &doubts);
	for (size_t i = 0; i < doubts.count; i++)
		add_spot(tracing, "functions", -1, -1, format_string("%s.", doubts.items[i]));
	strings_free(&doubts);
	for (size_t i = 0; i < replay->unseen_child_count; i++) {
		const struct unseen_child *child = &replay->unseen_children[i];
		add_untraced(tracing, child->pid, child->command,
			     obstacle_explain(child->obstacle, child->status, &replay->loss));
	}
	for (size_t i = 0; i < replay->process_count; i++) {
		const struct process *process = replay->processes[i];
		const struct process_totals *totals = totals_of_process(analysis, process);
		const struct file *program = table_get(&tracing->execs, i);
		if (process->ending == ENDING_EXEC)
			add_untraced(tracing, process->pid, program ? program->name : "",
				     obstacle_explain(process->obstacle, process->status,
						      &replay->loss));
		if (process->image->lacks_library && !process->image->levels[CALL_close])
			add_without_library(tracing, process->image->program);
		if (process_vanished_in_exec(process))
			add_untraced(tracing, process->pid, program ? program->name : "",
				     VANISHED_IN_EXEC);
		if (process->image->levels[CALL_read] != LEVEL_OFF && !replay->loss.calls &&
		    analysis_shows_process(analysis, process)) {
			add_unexplained(tracing, process, totals->unexplained_read,
					UNEXPLAINED_READS, "read");
			add_unexplained(tracing, process, totals->unexplained_written,
					"unexplained_writes", "wrote");
		}
	}
	for (size_t i = 0; i < replay->blind_spot_count; i++)
		if (replay->blind_spots[i].is_notable)
			add_spot(tracing, "tracer", -1, -1,
				 format_string("The trace lacks %s.", replay->blind_spots[i].text));
	if (tracing->pause_count)
		add_spot(tracing, "paused", -1, -1,
			 format_string("The program paused tracing %s.",
				       COUNTED(tracing->pause_count, "time").text));
	add_groups_off(tracing, replay);
}

static void finish(struct analysis *analysis, void *state)
{
	struct tracing *tracing = state;
	find_spots(analysis, tracing);
	const struct loss *loss = &analysis->replay->loss;
	struct finding facts = {"lost_events", URGENCY_NOTE, .cost_ns = analysis->duration_ns};
	if (loss_is_any(loss)) {
		char *text = loss_to_string(loss);
		finding_add(analysis, facts, "The figures are too low, since %s.", text);
		free(text);
	}
	facts.kind = "audited";
	if (analysis->replay->process_count && analysis->replay->processes[0]->image->is_audited)
		finding_add(analysis, facts,
			    "The run was audited, which stops a thread at each system call. Trace "
			    "without --audit to judge its times.");
	facts.kind = "blind_spots";
	if (tracing->spot_count)
		finding_add(analysis, facts, "Not everything was seen. %s%s",
			    tracing->spots[0].text,
			    tracing->spot_count > 1 ? " The report's end lists the rest." : "");
}

char *analysis_doubt(const struct analysis *analysis)
{
	const struct replay *replay = analysis->replay;
	const struct tracing *tracing = analysis->pass->states[SECTION_tracing];
	if (loss_is_any(&replay->loss))
		return copy_string("Events were lost.");
	if (replay->has_windows)
		return copy_string("Tracing was paused.");
	/* The loader reads much, and is no part of the program. */
	for (size_t i = 0; i < tracing->spot_count; i++)
		if (strcmp(tracing->spots[i].kind, UNEXPLAINED_READS) != 0)
			return copy_string(tracing->spots[i].text);
	for (size_t i = 0; i < replay->process_count; i++) {
		const struct process *process = replay->processes[i];
		if (process->ending == ENDING_RUNNING && analysis_shows_end(analysis, process))
			return format_string("%s (pid %d) is still running.",
					     process->image->program, process->pid);
	}
	return NULL;
}

static void print(struct sheet *sheet, void *state)
{
	const struct tracing *tracing = state;
	const struct replay *replay = sheet->analysis->replay;
	sheet_heading(sheet, "Tracing");
	sheet_line(sheet, "  %s in %s take %s. Writing them out during the run took %s, in %s.",
		   COUNTED(replay->call_count, "call").text,
		   COUNTED(replay->event_count, "event").text,
		   human_bytes(replay->trace->total_bytes).text,
		   human_duration(tracing->flush_ns).text,
		   COUNTED(tracing->flush_count, "drain").text);
	char *loss = loss_is_any(&replay->loss) ? loss_to_string(&replay->loss) : NULL;
	if (loss)
		loss[0] = (char)toupper((unsigned char)loss[0]);
	sheet_line(sheet, "  %s.", loss ? loss : "No event was lost");
	free(loss);
	for (size_t i = 0; i < sheet_rows(sheet, tracing->spot_count); i++)
		sheet_line(sheet, "  Not seen: %s", tracing->spots[i].text);
	sheet_rest(sheet, tracing->spot_count);
}

static void print_json(struct sheet *sheet, void *state)
{
	const struct tracing *tracing = state;
	const struct replay *replay = sheet->analysis->replay;
	cJSON *object = cJSON_CreateObject();
	json_add_unsigned(object, "events", replay->event_count);
	json_add_unsigned(object, "calls", replay->call_count);
	json_add_unsigned(object, "bytes", replay->trace->total_bytes);
	json_add_unsigned(object, "drains", tracing->flush_count);
	json_add_integer(object, "drain_ns", tracing->flush_ns);
	cJSON_AddItemToObject(object, "loss", loss_to_json(&replay->loss));
	sheet_member(sheet, "tracing", object);
	sheet_list_begin(sheet, "blind_spots");
	for (size_t i = 0; i < tracing->spot_count; i++) {
		cJSON *item = cJSON_CreateObject();
		json_add_text(item, "kind", tracing->spots[i].kind);
		json_add_text(item, "text", tracing->spots[i].text);
		json_add_known(item, "pid", tracing->spots[i].pid);
		json_add_known(item, "bytes", tracing->spots[i].bytes);
		sheet_item(sheet, item);
	}
}

static void release(struct analysis *analysis, void *state)
{
	(void)analysis;
	struct tracing *tracing = state;
	for (size_t i = 0; i < tracing->spot_count; i++)
		free(tracing->spots[i].text);
	free(tracing->spots);
	table_clear(&tracing->execs, NULL);
	table_clear(&tracing->without_library, NULL);
}

const struct section tracing_section = {
	.state_size = sizeof(struct tracing),
	.topics = UNFINISHED_CALL,
	.add_call = add_exec,
	.hooks = {.flush = on_flush, .phase_begin = on_phase},
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.release = release,
};
