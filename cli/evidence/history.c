#include "cli/evidence/history.h"
#include "cli/base/memory.h"
#include "cli/base/paths.h"
#include "cli/base/table.h"

#include <sys/wait.h>

/* Regions nest, and equal nests are one object, so a moment can keep a pointer. */
struct region {
	const struct region *outer;
	struct phase_name *name;
};

struct phase_name {
	const char *text;
	struct span span;
	size_t open_count;
};

struct mark {
	struct phase_name *name;
	int64_t clock_ns;
};

struct pauses {
	struct span *spans;
	size_t count;
};

static struct table names, nests, regions_by_thread, pauses_by_process, losers, origins;
static struct mark *marks;
static size_t mark_count;

static struct phase_name *open_phase(const struct phase *phase)
{
	struct phase_name *name =
		table_object_bytes(&names, phase->name, strlen(phase->name), sizeof *name);
	if (!name->text)
		*name = (struct phase_name){
			names.entries[names.count - 1].key, {phase->clock_ns, 0}, 0};
	name->open_count++;
	name->span.end_ns = INT64_MAX;
	return name;
}

static void close_phase(struct phase_name *name, int64_t clock_ns)
{
	if (--name->open_count == 0)
		name->span.end_ns = clock_ns;
}

static void note_region(const struct phase *phase)
{
	const struct region *current = table_get(&regions_by_thread, phase->thread->index);
	if (phase->change == PHASE_BEGIN) {
		struct region key = {current, open_phase(phase)};
		struct region *region = table_object_bytes(&nests, &key, sizeof key, sizeof key);
		*region = key;
		current = region;
	} else if (current) {
		close_phase(current->name, phase->clock_ns);
		current = current->outer;
	}
	*table_slot(&regions_by_thread, phase->thread->index) = (void *)current;
}

static void note_pause(const struct phase *phase)
{
	struct pauses *pauses =
		table_object(&pauses_by_process, phase->thread->process->index, sizeof *pauses);
	bool is_paused = pauses->count && pauses->spans[pauses->count - 1].end_ns == INT64_MAX;
	if (phase->change == PHASE_PAUSE && !is_paused)
		ARRAY_APPEND(pauses->spans, pauses->count,
			     (struct span){phase->clock_ns, INT64_MAX});
	else if (phase->change == PHASE_RESUME && is_paused)
		pauses->spans[pauses->count - 1].end_ns = phase->clock_ns;
}

void history_note_phase(const struct phase *phase)
{
	if (phase->change == PHASE_BEGIN || phase->change == PHASE_END) {
		note_region(phase);
	} else if (phase->change == PHASE_MARK) {
		if (mark_count)
			close_phase(marks[mark_count - 1].name, phase->clock_ns);
		ARRAY_APPEND(marks, mark_count, (struct mark){open_phase(phase), phase->clock_ns});
	} else {
		note_pause(phase);
	}
}

struct moment history_moment(const struct thread *thread, int64_t clock_ns)
{
	size_t after = mark_count;
	while (after && marks[after - 1].clock_ns > clock_ns)
		after--;
	return (struct moment){after ? marks[after - 1].name->text : NULL,
			       table_get(&regions_by_thread, thread->index)};
}

bool moment_matches(struct moment moment, const char *glob)
{
	for (const struct region *region = moment.regions; region; region = region->outer)
		if (name_matches(glob, region->name->text))
			return true;
	return moment.mark && name_matches(glob, moment.mark);
}

bool history_phase_span(const char *glob, struct span *span)
{
	*span = (struct span){INT64_MAX, INT64_MIN};
	TABLE_FOR_EACH (entry, &names) {
		const struct phase_name *name = entry->value;
		if (!name_matches(glob, name->text))
			continue;
		if (name->span.start_ns < span->start_ns)
			span->start_ns = name->span.start_ns;
		if (name->span.end_ns > span->end_ns)
			span->end_ns = name->span.end_ns;
	}
	return span->start_ns <= span->end_ns;
}

const char *history_phase_name(size_t index)
{
	return index < names.count ? names.entries[index].key : NULL;
}

bool history_paused_during(const struct process *process, struct span span)
{
	const struct pauses *pauses = table_get(&pauses_by_process, process->index);
	for (size_t i = 0; pauses && i < pauses->count; i++)
		if (pauses->spans[i].start_ns < span.end_ns &&
		    pauses->spans[i].end_ns > span.start_ns)
			return true;
	return false;
}

void history_note_loss(const struct process *process)
{
	*table_slot(&losers, process->index) = (void *)process;
}

bool history_may_lack_calls(const struct process *process)
{
	return table_get(&losers, process->index) || table_get(&pauses_by_process, process->index);
}

/* A handle belongs to a process, and a pid to a loom. */
static struct origin **origin_slot(const struct process *process, const char *loom, uint64_t id)
{
	char *key = format_string("%p %s %llx", (const void *)process, loom ? loom : "",
				  (unsigned long long)id);
	void **slot = table_slot_bytes(&origins, key, strlen(key));
	free(key);
	return (struct origin **)slot;
}

static void add_origin(struct origin **slot, const struct call *call)
{
	struct origin *origin = allocate(sizeof *origin);
	*origin = (struct origin){
		.thread = call->thread,
		.site = site_of(call),
		.clock_ns = call->start_ns,
		.moment = history_moment(call->thread, call->start_ns),
		.previous = *slot,
	};
	*slot = origin;
}

void history_note_call(const struct call *call)
{
	if (call->error)
		return;
	const struct process *process = call->thread->process;
	if (call->effect == EFFECT_CREATE_THREAD && fields_has(call->fields, FIELD_THREAD))
		add_origin(origin_slot(process, NULL, call->fields->numbers[FIELD_THREAD]), call);
	int64_t pid = fields_number(call->fields, FIELD_PID, 0);
	if (pid <= 0)
		return;
	struct origin **slot = origin_slot(NULL, process->loom, pid);
	int status = (int)fields_number(call->fields, FIELD_STATUS, 0);
	if (call->effect == EFFECT_FORK || call->effect == EFFECT_SPAWN)
		add_origin(slot, call);
	else if (*slot && call->effect == EFFECT_WAIT_CHILD)
		(*slot)->reaped |= WIFEXITED(status) || WIFSIGNALED(status);
	else if (*slot && call->id == CALL_kill)
		(*slot)->signalled |= fields_number(call->fields, FIELD_SIGNAL, 0) != 0;
}

static const struct origin *latest_before(const struct origin *origin, int64_t start_ns)
{
	while (origin && origin->clock_ns > start_ns)
		origin = origin->previous;
	return origin;
}

const struct origin *history_origin_of_pid(const char *loom, int pid, int64_t start_ns)
{
	return latest_before(*origin_slot(NULL, loom, pid), start_ns);
}

const struct origin *history_origin_of_thread(const struct thread *thread)
{
	const struct process *process = thread->process;
	if (thread->tid == process->pid)
		return history_origin_of_pid(process->loom, process->pid, process->start_ns);
	if (!thread->creator)
		return NULL;
	return latest_before(*origin_slot(process, NULL, thread->handle), thread->start_ns);
}

static void free_pauses(void *pauses)
{
	free(((struct pauses *)pauses)->spans);
	free(pauses);
}

static void free_origins(void *latest)
{
	for (struct origin *origin = latest, *previous; origin; origin = previous) {
		previous = origin->previous;
		free(origin);
	}
}

void history_clear(void)
{
	table_clear(&names, free);
	table_clear(&nests, free);
	table_clear(&regions_by_thread, NULL);
	table_clear(&pauses_by_process, free_pauses);
	table_clear(&losers, NULL);
	table_clear(&origins, free_origins);
	mark_count = 0;
}
