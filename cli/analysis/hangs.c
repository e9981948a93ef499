/* Where a killed or running program waits, and whether it can ever go on. */
#include "cli/analysis/contention.h"
#include "cli/analysis/wait_graph.h"
#include "cli/base/memory.h"

/* A shorter wait may be the ordinary state of a program that was simply stopped. */
#define HUNG_NS MILLISECONDS(500)

enum { FRAME_LIMIT = 8, CYCLE_LINE_LIMIT = 32 };

struct hangs {
	struct analysis *analysis;
	struct wait_graph graph;
	/* Those of stopped threads, by process, the most telling first. */
	const struct stopped_thread **threads;
	size_t count;
};

static void begin(struct analysis *analysis, void *state)
{
	((struct hangs *)state)->analysis = analysis;
}

static void add_call(struct analysis *analysis, void *state, const struct call *call,
		     enum activity activity)
{
	(void)analysis;
	struct hangs *hangs = state;
	wait_graph_add(&hangs->graph, call, activity);
}

static void on_still_locked_out(void *context, const struct thread *thread, int64_t since_ns,
				const struct holder *holder)
{
	wait_graph_set_holder(&((struct hangs *)context)->graph, thread, since_ns, holder);
}

static void on_thread_end(void *context, struct thread *thread)
{
	struct hangs *hangs = context;
	wait_graph_thread_end(&hangs->graph, thread,
			      totals_of_thread(hangs->analysis, thread)->live);
}

/* What it waits for; NULL if the call does not say. */
static char *object_name(const struct stopped_thread *stopped)
{
	if (stopped_effect(stopped) == EFFECT_JOIN && stopped->blocker.thread)
		return copy_string(thread_label(stopped->blocker.thread).text);
	if ((stopped_effect(stopped) == EFFECT_SEND || stopped_effect(stopped) == EFFECT_RECEIVE) &&
	    stopped->in_call && stopped->peer >= 0)
		return stopped->tag < 0
			       ? format_string("rank %d", stopped->peer)
			       : format_string("rank %d (tag %d)", stopped->peer, stopped->tag);
	if (stopped->file)
		return copy_string(stopped->file->name);
	if (!stopped->address)
		return NULL;
	char *symbol = variable_name(&stopped->site, stopped->address);
	return symbol ? symbol
		      : format_string("%s0x%llx", stopped->activity == ACTIVITY_LOCK ? "lock " : "",
				      (unsigned long long)stopped->address);
}

static bool holder_is_gone(const struct stopped_thread *stopped)
{
	return stopped->activity == ACTIVITY_LOCK && stopped->blocker.thread &&
	       !stopped->blocker.is_guess && stopped->blocker.thread->ending == ENDING_THREAD;
}

static char *describe_holder(const struct stopped_thread *stopped)
{
	if (stopped->activity != ACTIVITY_LOCK || !stopped->blocker.tid)
		return copy_string("");
	if (!stopped->blocker.thread)
		return format_string(", held by thread %d of another process",
				     stopped->blocker.tid);
	const struct place *taken = site_place(&stopped->blocker.taken_at);
	return format_string(", %sheld by %s%s%s%s", stopped->blocker.is_guess ? "last " : "",
			     stopped->blocker.thread == stopped->thread
				     ? "itself"
				     : thread_label(stopped->blocker.thread).text,
			     taken ? " since " : "", taken ? taken->text : "",
			     holder_is_gone(stopped) ? ", which has ended" : "");
}

static char *describe(const struct stopped_thread *stopped, size_t alike)
{
	char *who = alike ? format_string("%s, like %s,", thread_label(stopped->thread).text,
					  COUNTED(alike, "other").text)
			  : copy_string(thread_label(stopped->thread).text);
	const char *place = place_text(site_place(&stopped->site));
	char *line;
	if (stopped->in_call) {
		char *object = object_name(stopped), *holder = describe_holder(stopped);
		line = format_string("%s waits in %s at %s%s%s%s (%s).", who, stopped->site.call,
				     place, object ? " for " : "", object ? object : "", holder,
				     human_duration(stopped_wait_ns(stopped)).text);
		free(object);
		free(holder);
	} else if (stopped->site.call) {
		line = format_string("%s is in no traced call; its last was %s at %s (%s ago).",
				     who, stopped->site.call, place,
				     human_duration(stopped_wait_ns(stopped)).text);
	} else if (stopped->site.stack) {
		line = format_string("%s was computing at %s, %s after its last traced call.", who,
				     place, human_duration(stopped_wait_ns(stopped)).text);
	} else {
		line = format_string("%s has made no traced call.", who);
	}
	free(who);
	return line;
}

static void add_thread_detail(struct finding *finding, const struct stopped_thread *stopped,
			      size_t alike)
{
	ARRAY_APPEND(finding->details, finding->detail_count, describe(stopped, alike));
}

static struct finding facts_of(const char *kind, enum urgency urgency,
			       const struct stopped_thread *stopped)
{
	return (struct finding){kind, urgency, .cost_ns = stopped_wait_ns(stopped),
				.place = site_place(&stopped->site), .thread = stopped->thread};
}

static size_t cycle_length(const struct hangs *hangs, const struct stopped_thread *first)
{
	size_t length = 1;
	for (const struct stopped_thread *at = first;
	     (at = wait_graph_next(&hangs->graph, at)) != first;)
		length++;
	return length;
}

static void find_deadlock(struct hangs *hangs, const struct stopped_thread *stopped)
{
	size_t length = cycle_length(hangs, stopped);
	const struct process *process = stopped->thread->process;
	struct finding *finding =
		finding_add(hangs->analysis, facts_of("deadlock", URGENCY_FATAL, stopped),
			    "Deadlock: %s of %s (pid %d) %s.", COUNTED(length, "thread").text,
			    process->image->program, process->pid,
			    length == 1 ? "waits for itself" : "wait for each other");
	for (size_t i = 0; i < length && i < CYCLE_LINE_LIMIT; i++) {
		add_thread_detail(finding, stopped, 0);
		stopped = wait_graph_next(&hangs->graph, stopped);
	}
}

/* How many threads after the first of `threads` would read the same. */
static size_t count_alike(const struct stopped_thread *const *threads, size_t count)
{
	const struct stopped_thread *a = threads[0];
	size_t alike = 0;
	for (; alike + 1 < count; alike++) {
		const struct stopped_thread *b = threads[alike + 1];
		if (a->thread->process != b->thread->process ||
		    a->site.address != b->site.address || a->site.stack != b->site.stack ||
		    a->in_call != b->in_call || a->address != b->address || a->file != b->file ||
		    a->blocker.thread != b->blocker.thread || a->is_deadlocked)
			break;
	}
	return alike;
}

/* An idle server or a sleep is not a hang, and a parent's wait is its child's doing. */
static bool may_be_idle(const struct stopped_thread *stopped)
{
	return !stopped->in_call || stopped_effect(stopped) == EFFECT_POLL ||
	       stopped_effect(stopped) == EFFECT_ACCEPT ||
	       stopped_effect(stopped) == EFFECT_SLEEP ||
	       stopped_effect(stopped) == EFFECT_WAIT_CHILD ||
	       stopped_effect(stopped) == EFFECT_SPAWN;
}

static void find_hang(struct hangs *hangs, const struct stopped_thread *const *threads,
		      size_t count)
{
	const struct stopped_thread *first = threads[0];
	if (first->is_deadlocked)
		return;
	bool all_stuck = true;
	for (size_t i = 0; i < count; i++)
		all_stuck = all_stuck && !may_be_idle(threads[i]) &&
			    stopped_wait_ns(threads[i]) >= HUNG_NS;
	const char *how = NULL;
	if (holder_is_gone(first))
		how = "a thread waits for a lock whose holder ended without releasing it";
	else if (first->activity == ACTIVITY_LOCK && stopped_wait_ns(first) >= HUNG_NS)
		how = "a thread waits for a lock that is not released";
	else if (all_stuck)
		how = count > 1 ? "every thread waits" : "its only thread waits";
	if (!how)
		return;

	const struct process *process = first->thread->process;
	struct finding *finding = finding_add(
		hangs->analysis, facts_of("hang", URGENCY_STUCK, first),
		"Hang: in %s (pid %d), %s.", process->image->program, process->pid, how);
	if (!all_stuck) {
		add_thread_detail(finding, first, 0);
		const struct stopped_thread *holder = wait_graph_next(&hangs->graph, first);
		if (holder)
			add_thread_detail(finding, holder, 0);
	}
	for (size_t i = 0; all_stuck && i < count && finding->detail_count < TALLY_SIZE; i++) {
		size_t alike = count_alike(threads + i, count - i);
		add_thread_detail(finding, threads[i], alike);
		i += alike;
	}
}

static int rank_of(const struct stopped_thread *stopped)
{
	if (stopped->is_deadlocked)
		return 0;
	if (stopped->activity == ACTIVITY_LOCK)
		return holder_is_gone(stopped) ? 1 : 2;
	return stopped_effect(stopped) == EFFECT_JOIN || may_be_idle(stopped) ? 4 : 3;
}

static int most_telling_first(const void *left, const void *right)
{
	const struct stopped_thread *a = *(const struct stopped_thread *const *)left;
	const struct stopped_thread *b = *(const struct stopped_thread *const *)right;
	if (a->thread->process != b->thread->process)
		return COMPARE(a->thread->process->index, b->thread->process->index);
	if (rank_of(a) != rank_of(b))
		return COMPARE(rank_of(a), rank_of(b));
	if (a->site.address != b->site.address)
		return COMPARE(a->site.address, b->site.address);
	return COMPARE(a->address, b->address) ?: COMPARE(a->since_ns, b->since_ns);
}

static void finish(struct analysis *analysis, void *state)
{
	struct hangs *hangs = state;
	wait_graph_finish(&hangs->graph);
	for (size_t i = 0; i < hangs->graph.deadlock_count; i++)
		if (analysis_shows_end(analysis, hangs->graph.deadlocks[i]->thread->process))
			find_deadlock(hangs, hangs->graph.deadlocks[i]);
	TABLE_FOR_EACH (entry, &hangs->graph.threads) {
		const struct stopped_thread *stopped = entry->value;
		if ((thread_was_stopped(stopped->thread) || stopped->is_deadlocked) &&
		    analysis_shows_end(analysis, stopped->thread->process))
			ARRAY_APPEND(hangs->threads, hangs->count, stopped);
	}
	ARRAY_SORT(hangs->threads, hangs->count, most_telling_first);
	for (size_t first = 0, end = 0; first < hangs->count; first = end) {
		while (end < hangs->count && hangs->threads[end]->thread->process ==
						     hangs->threads[first]->thread->process)
			end++;
		find_hang(hangs, hangs->threads + first, end - first);
	}
}

static void print(struct sheet *sheet, void *state)
{
	const struct hangs *hangs = state;
	if (!hangs->count)
		return;
	sheet_heading(sheet, "Where each thread stands");
	const struct process *process = NULL;
	size_t i = 0;
	for (size_t row = 0; i < hangs->count && row < sheet->row_limit; i++, row++) {
		const struct stopped_thread *stopped = hangs->threads[i];
		if (stopped->thread->process != process) {
			process = stopped->thread->process;
			sheet_line(sheet, "  %s (pid %d), %s:", process->image->program,
				   process->pid, process_ending_label(process).text);
		}
		size_t alike = count_alike(hangs->threads + i, hangs->count - i);
		char *line = describe(stopped, alike);
		sheet_line(sheet, "    %s%s", stopped->is_deadlocked ? "Deadlock: " : "", line);
		free(line);
		const struct place *frames[FRAME_LIMIT];
		size_t frame_count = stopped->in_call || !stopped->site.call
					     ? site_frames(&stopped->site, frames, FRAME_LIMIT)
					     : 0;
		for (size_t j = 0; j < frame_count; j++)
			sheet_line(sheet, "        %s", frames[j]->text);
		i += alike;
	}
	if (i < hangs->count)
		sheet_rest(sheet, sheet->row_limit + hangs->count - i);
}

bool analysis_print_hangs(const struct analysis *analysis, FILE *to)
{
	struct hangs *hangs = analysis->pass->states[SECTION_hangs];
	print(&(struct sheet){analysis, to, .row_limit = SIZE_MAX}, hangs);
	return hangs->count > 0;
}

static cJSON *stopped_json(const struct stopped_thread *stopped)
{
	cJSON *item = cJSON_CreateObject();
	json_add_thread(item, stopped->thread);
	json_add_text(item, "name", stopped->thread->name);
	json_add_text(item, "call", stopped->in_call ? stopped->site.call : NULL);
	char *object = object_name(stopped);
	json_add_text(item, "waits_for", object);
	free(object);
	json_add_known(item, "holder_tid", stopped->blocker.tid ? stopped->blocker.tid : -1);
	json_add_integer(item, "wait_ns", stopped_wait_ns(stopped));
	json_add_place(item, "place", site_place(&stopped->site));
	return item;
}

static void print_json(struct sheet *sheet, void *state)
{
	const struct hangs *hangs = state;
	sheet_list_begin(sheet, "deadlocks");
	for (size_t i = 0; i < hangs->graph.deadlock_count; i++) {
		const struct stopped_thread *stopped = hangs->graph.deadlocks[i];
		if (!analysis_shows_end(sheet->analysis, stopped->thread->process))
			continue;
		cJSON *item = cJSON_CreateObject();
		json_add_integer(item, "pid", stopped->thread->process->pid);
		cJSON *threads = cJSON_AddArrayToObject(item, "threads");
		for (size_t left = cycle_length(hangs, stopped); left > 0; left--) {
			cJSON_AddItemToArray(threads, stopped_json(stopped));
			stopped = wait_graph_next(&hangs->graph, stopped);
		}
		sheet_item(sheet, item);
	}
	sheet_list_begin(sheet, "hangs");
	for (size_t i = 0; i < hangs->count; i++)
		sheet_item(sheet, stopped_json(hangs->threads[i]));
}

static void release(struct analysis *analysis, void *state)
{
	(void)analysis;
	struct hangs *hangs = state;
	wait_graph_free(&hangs->graph);
	free(hangs->threads);
}

const struct section hangs_section = {
	.state_size = sizeof(struct hangs),
	.begin = begin,
	.topics = UNFINISHED_CALL,
	.add_call = add_call,
	.hooks = {.thread_end = on_thread_end, .still_locked_out = on_still_locked_out},
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.release = release,
};
