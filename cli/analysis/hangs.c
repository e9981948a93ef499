/* Where a killed or running program waits, and whether it can ever go on. */
#include "cli/analysis/contention.h"
#include "cli/analysis/standstill.h"
#include "cli/base/memory.h"

/* A shorter wait may be the ordinary state of a program that was simply stopped. */
#define HUNG_NS MILLISECONDS(500)

enum { FRAME_LIMIT = 8, CYCLE_LINE_LIMIT = 32 };

struct hangs {
	struct analysis *analysis;
	struct standstill standstill;
	/* Those of stopped threads, by process, the most telling first. */
	const struct stand **stands;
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
	standstill_add(&hangs->standstill, call, activity);
}

static void on_thread_end(void *context, struct thread *thread)
{
	struct hangs *hangs = context;
	standstill_thread_end(&hangs->standstill, thread,
			      totals_of_thread(hangs->analysis, thread)->live);
}

/* What it waits for; NULL if the call does not say. */
static char *object_name(const struct stand *stand)
{
	if (stand->effect == EFFECT_JOIN && stand->blocker)
		return copy_string(thread_label(stand->blocker).text);
	if ((stand->effect == EFFECT_SEND || stand->effect == EFFECT_RECEIVE) && stand->in_call &&
	    stand->peer >= 0)
		return stand->tag < 0 ? format_string("rank %d", stand->peer)
				      : format_string("rank %d (tag %d)", stand->peer, stand->tag);
	if (stand->file)
		return copy_string(stand->file->name);
	if (!stand->address)
		return NULL;
	char *symbol = variable_name(&stand->site, stand->address);
	return symbol ? symbol
		      : format_string("%s0x%llx", stand->activity == ACTIVITY_LOCK ? "lock " : "",
				      (unsigned long long)stand->address);
}

static bool holder_is_gone(const struct stand *stand)
{
	return stand->activity == ACTIVITY_LOCK && stand->blocker && !stand->blocker_is_guess &&
	       stand->blocker->ending == ENDING_THREAD;
}

static char *describe_holder(const struct stand *stand)
{
	if (stand->activity != ACTIVITY_LOCK || !stand->blocker_tid)
		return copy_string("");
	if (!stand->blocker)
		return format_string(", held by thread %d of another process", stand->blocker_tid);
	const struct place *taken = site_place(&stand->taken_at);
	return format_string(", %sheld by %s%s%s%s", stand->blocker_is_guess ? "last " : "",
			     stand->blocker == stand->thread ? "itself"
							     : thread_label(stand->blocker).text,
			     taken ? " since " : "", taken ? taken->text : "",
			     holder_is_gone(stand) ? ", which has ended" : "");
}

static char *describe(const struct stand *stand, size_t alike)
{
	char *who = alike ? format_string("%s, like %s,", thread_label(stand->thread).text,
					  COUNTED(alike, "other").text)
			  : copy_string(thread_label(stand->thread).text);
	const char *place = place_text(site_place(&stand->site));
	char *line;
	if (stand->in_call) {
		char *object = object_name(stand), *holder = describe_holder(stand);
		line = format_string("%s waits in %s at %s%s%s%s (%s).", who, stand->site.call,
				     place, object ? " for " : "", object ? object : "", holder,
				     human_duration(stand_ns(stand)).text);
		free(object);
		free(holder);
	} else if (stand->site.call) {
		line = format_string("%s is in no traced call; its last was %s at %s (%s ago).",
				     who, stand->site.call, place,
				     human_duration(stand_ns(stand)).text);
	} else if (stand->site.stack) {
		line = format_string("%s was computing at %s, %s after its last traced call.", who,
				     place, human_duration(stand_ns(stand)).text);
	} else {
		line = format_string("%s has made no traced call.", who);
	}
	free(who);
	return line;
}

static void add_stand_detail(struct finding *finding, const struct stand *stand, size_t alike)
{
	ARRAY_APPEND(finding->details, finding->detail_count, describe(stand, alike));
}

static struct finding facts_of(const char *kind, enum urgency urgency, const struct stand *stand)
{
	return (struct finding){kind, urgency, .cost_ns = stand_ns(stand),
				.place = site_place(&stand->site), .thread = stand->thread};
}

static size_t cycle_length(const struct hangs *hangs, const struct stand *first)
{
	size_t length = 1;
	for (const struct stand *at = first;
	     (at = standstill_next(&hangs->standstill, at)) != first;)
		length++;
	return length;
}

static void find_deadlock(struct hangs *hangs, const struct stand *stand)
{
	size_t length = cycle_length(hangs, stand);
	const struct process *process = stand->thread->process;
	struct finding *finding =
		finding_add(hangs->analysis, facts_of("deadlock", URGENCY_FATAL, stand),
			    "Deadlock: %s of %s (pid %d) %s.", COUNTED(length, "thread").text,
			    process->image->program, process->pid,
			    length == 1 ? "waits for itself" : "wait for each other");
	for (size_t i = 0; i < length && i < CYCLE_LINE_LIMIT; i++) {
		add_stand_detail(finding, stand, 0);
		stand = standstill_next(&hangs->standstill, stand);
	}
}

/* How many stands after the first of `stands` would read the same. */
static size_t count_alike(const struct stand *const *stands, size_t count)
{
	const struct stand *a = stands[0];
	size_t alike = 0;
	for (; alike + 1 < count; alike++) {
		const struct stand *b = stands[alike + 1];
		if (a->thread->process != b->thread->process ||
		    a->site.address != b->site.address || a->site.stack != b->site.stack ||
		    a->in_call != b->in_call || a->address != b->address || a->file != b->file ||
		    a->blocker != b->blocker || a->is_deadlocked)
			break;
	}
	return alike;
}

/* An idle server or a sleep is not a hang, and a parent's wait is its child's doing. */
static bool may_be_idle(const struct stand *stand)
{
	return !stand->in_call || stand->effect == EFFECT_POLL || stand->effect == EFFECT_ACCEPT ||
	       stand->effect == EFFECT_SLEEP || stand->effect == EFFECT_WAIT_CHILD ||
	       stand->effect == EFFECT_SPAWN;
}

static void find_hang(struct hangs *hangs, const struct stand *const *stands, size_t count)
{
	const struct stand *first = stands[0];
	if (first->is_deadlocked)
		return;
	bool all_stuck = true;
	for (size_t i = 0; i < count; i++)
		all_stuck = all_stuck && !may_be_idle(stands[i]) && stand_ns(stands[i]) >= HUNG_NS;
	const char *how = NULL;
	if (holder_is_gone(first))
		how = "a thread waits for a lock whose holder ended without releasing it";
	else if (first->activity == ACTIVITY_LOCK && stand_ns(first) >= HUNG_NS)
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
		add_stand_detail(finding, first, 0);
		const struct stand *holder = standstill_next(&hangs->standstill, first);
		if (holder)
			add_stand_detail(finding, holder, 0);
	}
	for (size_t i = 0; all_stuck && i < count && finding->detail_count < TALLY_SIZE; i++) {
		size_t alike = count_alike(stands + i, count - i);
		add_stand_detail(finding, stands[i], alike);
		i += alike;
	}
}

static int rank_of(const struct stand *stand)
{
	if (stand->is_deadlocked)
		return 0;
	if (stand->activity == ACTIVITY_LOCK)
		return holder_is_gone(stand) ? 1 : 2;
	return stand->effect == EFFECT_JOIN || may_be_idle(stand) ? 4 : 3;
}

static int most_telling_first(const void *left, const void *right)
{
	const struct stand *a = *(const struct stand *const *)left;
	const struct stand *b = *(const struct stand *const *)right;
	if (a->thread->process != b->thread->process)
		return COMPARE(a->thread->process->index, b->thread->process->index);
	if (rank_of(a) != rank_of(b))
		return COMPARE(rank_of(a), rank_of(b));
	if (a->site.address != b->site.address)
		return COMPARE(a->site.address, b->site.address);
	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->since_ns, b->since_ns);
}

static void finish(struct analysis *analysis, void *state)
{
	struct hangs *hangs = state;
	standstill_finish(&hangs->standstill);
	for (size_t i = 0; i < hangs->standstill.deadlock_count; i++)
		if (analysis_shows_end(analysis, hangs->standstill.deadlocks[i]->thread->process))
			find_deadlock(hangs, hangs->standstill.deadlocks[i]);
	TABLE_FOR_EACH (entry, &hangs->standstill.stands) {
		const struct stand *stand = entry->value;
		if ((thread_was_stopped(stand->thread) || stand->is_deadlocked) &&
		    analysis_shows_end(analysis, stand->thread->process))
			ARRAY_APPEND(hangs->stands, hangs->count, stand);
	}
	ARRAY_SORT(hangs->stands, hangs->count, most_telling_first);
	for (size_t first = 0, end = 0; first < hangs->count; first = end) {
		while (end < hangs->count &&
		       hangs->stands[end]->thread->process == hangs->stands[first]->thread->process)
			end++;
		find_hang(hangs, hangs->stands + first, end - first);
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
		const struct stand *stand = hangs->stands[i];
		if (stand->thread->process != process) {
			process = stand->thread->process;
			sheet_line(sheet, "  %s (pid %d), %s:", process->image->program,
				   process->pid, process_ending_label(process).text);
		}
		size_t alike = count_alike(hangs->stands + i, hangs->count - i);
		char *line = describe(stand, alike);
		sheet_line(sheet, "    %s%s", stand->is_deadlocked ? "Deadlock: " : "", line);
		free(line);
		const struct place *frames[FRAME_LIMIT];
		size_t frame_count = stand->in_call || !stand->site.call
					     ? site_frames(&stand->site, frames, FRAME_LIMIT)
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

static cJSON *stand_json(const struct stand *stand)
{
	cJSON *item = cJSON_CreateObject();
	json_add_thread(item, stand->thread);
	json_add_text(item, "name", stand->thread->name);
	json_add_text(item, "call", stand->in_call ? stand->site.call : NULL);
	char *object = object_name(stand);
	json_add_text(item, "waits_for", object);
	free(object);
	json_add_known(item, "holder_tid", stand->blocker_tid ? stand->blocker_tid : -1);
	json_add_integer(item, "wait_ns", stand_ns(stand));
	cJSON_AddItemToObject(item, "place", place_json(site_place(&stand->site)));
	return item;
}

static void print_json(struct sheet *sheet, void *state)
{
	const struct hangs *hangs = state;
	sheet_list_begin(sheet, "deadlocks");
	for (size_t i = 0; i < hangs->standstill.deadlock_count; i++) {
		const struct stand *stand = hangs->standstill.deadlocks[i];
		if (!analysis_shows_end(sheet->analysis, stand->thread->process))
			continue;
		cJSON *item = cJSON_CreateObject();
		json_add_integer(item, "pid", stand->thread->process->pid);
		cJSON *threads = cJSON_AddArrayToObject(item, "threads");
		for (size_t left = cycle_length(hangs, stand); left > 0; left--) {
			cJSON_AddItemToArray(threads, stand_json(stand));
			stand = standstill_next(&hangs->standstill, stand);
		}
		sheet_item(sheet, item);
	}
	sheet_list_end(sheet);
	sheet_list_begin(sheet, "hangs");
	for (size_t i = 0; i < hangs->count; i++)
		sheet_item(sheet, stand_json(hangs->stands[i]));
	sheet_list_end(sheet);
}

static void release(struct analysis *analysis, void *state)
{
	(void)analysis;
	struct hangs *hangs = state;
	standstill_free(&hangs->standstill);
	free(hangs->stands);
}

const struct section hangs_section = {
	.state_size = sizeof(struct hangs),
	.begin = begin,
	.topics = UNFINISHED_CALL | LOCK_CHANGE,
	.add_call = add_call,
	.hooks = {.thread_end = on_thread_end},
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.release = release,
};
