/* A wait is ended by the latest wake of its address that began while it lasted.
 * A call's address is known only at its end, and a waker often returns after its
 * waiter does, so a finished wait stays undecided while wakes are in progress. */
#include "cli/formats/arrows.h"
#include "cli/base/memory.h"
#include "cli/base/table.h"
#include "cli/replay/messages.h"

#include <pthread.h>

enum { WAKE_SET_BITS = 12, WAKES_PER_SET = 8, UNDECIDED_LIMIT = 256 };

const char *const arrow_kind_names[ARROW_KIND_COUNT] = {
	[ARROW_CREATE] = "create",
	[ARROW_WAKE] = "wake",
	[ARROW_JOIN] = "join",
	[ARROW_MESSAGE] = "message",
};

struct wake {
	/* NULL in an empty place. */
	struct thread *thread;
	uint64_t address;
	int64_t start_ns;
	bool wakes_many;
};

struct wait {
	struct thread *thread;
	uint64_t address;
	int64_t start_ns, end_ns;
	/* Wakes of its process that were in progress at its end, and still are. */
	size_t awaited;
};

/* The first seen of a creating call and the start of what it created. */
struct half_creation {
	struct thread *thread;
	int64_t clock_ns;
	bool is_creator;
};

struct arrows {
	arrow_handler *handler;
	void *context;
	/* A cache of recent wakes, by address. */
	struct wake wakes[1 << WAKE_SET_BITS][WAKES_PER_SET];
	/* Oldest first. */
	struct wait undecided[UNDECIDED_LIMIT];
	size_t undecided_count;
	/* By process index. */
	size_t *open_wakes, process_count;
	struct table creations;
	struct messages *messages;
};

static void emit(const struct arrows *arrows, struct arrow arrow)
{
	if (arrow.from != arrow.to && arrow.from_ns <= arrow.to_ns)
		arrows->handler(arrows->context, &arrow);
}

static void on_message(void *context, const struct call *call, const struct message_end *sent,
		       const struct message_end *received)
{
	(void)call;
	emit(context, (struct arrow){ARROW_MESSAGE, sent->thread, received->thread, sent->start_ns,
				     received->end_ns, received->end_ns - received->start_ns});
}

struct arrows *arrows_open(arrow_handler *handler, void *context)
{
	static const struct message_hooks hooks = {.matched = on_message};
	struct arrows *arrows = allocate(sizeof *arrows);
	arrows->messages = messages_open(&hooks, arrows);
	arrows->handler = handler;
	arrows->context = context;
	return arrows;
}

void arrows_close(struct arrows *arrows)
{
	table_clear(&arrows->creations, free);
	messages_close(arrows->messages);
	free(arrows->open_wakes);
	free(arrows);
}

void arrows_record(struct arrows *arrows, const struct thread *thread, enum record_kind kind,
		   const struct fields *fields)
{
	messages_record(arrows->messages, thread, kind, fields);
}

/* A thread is known by its handle within `process`; a process by its pid within its parent. */
static void match_creation(struct arrows *arrows, const struct process *process, bool is_process,
			   uint64_t id, struct half_creation half)
{
	const uint64_t key[] = {process->index, is_process, id};
	struct half_creation *other =
		table_object_bytes(&arrows->creations, key, sizeof key, sizeof *other);
	const struct half_creation *creator = half.is_creator ? &half : other;
	const struct half_creation *child = half.is_creator ? other : &half;
	if (!other->thread || other->is_creator == half.is_creator ||
	    child->clock_ns < creator->clock_ns) {
		*other = half;
		return;
	}
	emit(arrows, (struct arrow){ARROW_CREATE, creator->thread, child->thread, creator->clock_ns,
				    child->clock_ns, 0});
	free(table_remove_bytes(&arrows->creations, key, sizeof key));
}

void arrows_thread_begin(struct arrows *arrows, struct thread *thread)
{
	const struct process *process = thread->process;
	struct half_creation half = {thread, thread->start_ns, false};
	if (thread->stream->format && thread->tid == process->pid) {
		if (process->parent)
			match_creation(arrows, process->parent, true,
				       (uint64_t)process->pid_for_parent, half);
	} else if (thread->creator && thread->handle) {
		match_creation(arrows, process, false, thread->handle, half);
	} else if (thread->creator) {
		/* Other tracers name the creator, but not its call. */
		emit(arrows, (struct arrow){ARROW_CREATE, thread->creator, thread, thread->start_ns,
					    thread->start_ns, 0});
	}
}

static bool may_wake(const struct call *call)
{
	return call->effect == EFFECT_WAKE || call->effect == EFFECT_UNLOCK ||
	       call_is(call->id, TRAIT_BARRIER);
}

static size_t *open_wakes(struct arrows *arrows, const struct thread *thread)
{
	return ARRAY_AT(arrows->open_wakes, arrows->process_count, thread->process->index);
}

void arrows_call_begin(struct arrows *arrows, const struct call *call)
{
	if (may_wake(call))
		++*open_wakes(arrows, call->thread);
}

static struct wake *wake_set(struct arrows *arrows, const struct thread *thread, uint64_t address)
{
	uint64_t hash = (address + thread->process->index) * 0x9e3779b97f4a7c15;
	return arrows->wakes[hash >> (64 - WAKE_SET_BITS)];
}

static void decide(struct arrows *arrows, const struct wait *wait)
{
	struct wake *set = wake_set(arrows, wait->thread, wait->address), *latest = NULL;
	for (struct wake *wake = set; wake < set + WAKES_PER_SET; wake++)
		if (wake->thread && wake->thread != wait->thread &&
		    wake->thread->process == wait->thread->process &&
		    wake->address == wait->address && wake->start_ns >= wait->start_ns &&
		    wake->start_ns <= wait->end_ns &&
		    (!latest || wake->start_ns > latest->start_ns))
			latest = wake;
	if (!latest)
		return;
	emit(arrows, (struct arrow){ARROW_WAKE, latest->thread, wait->thread, latest->start_ns,
				    wait->end_ns, wait->end_ns - wait->start_ns});
	if (!latest->wakes_many)
		*latest = (struct wake){0};
}

static void remember_wake(struct arrows *arrows, const struct call *call, uint64_t address)
{
	struct wake *set = wake_set(arrows, call->thread, address), *oldest = set;
	for (struct wake *wake = set; wake < set + WAKES_PER_SET && oldest->thread; wake++)
		if (!wake->thread || wake->start_ns < oldest->start_ns)
			oldest = wake;
	*oldest = (struct wake){call->thread, address, call->start_ns,
				call_is(call->id, TRAIT_WAKES_ALL)};
}

static void release_undecided(struct arrows *arrows, const struct call *wake)
{
	size_t kept = 0, still_open = --*open_wakes(arrows, wake->thread);
	for (size_t i = 0; i < arrows->undecided_count; i++) {
		struct wait *wait = &arrows->undecided[i];
		if (wait->thread->process == wake->thread->process &&
		    (!still_open || (wake->start_ns <= wait->end_ns && --wait->awaited == 0)))
			decide(arrows, wait);
		else
			arrows->undecided[kept++] = *wait;
	}
	arrows->undecided_count = kept;
}

static void end_wait(struct arrows *arrows, const struct call *call, uint64_t address)
{
	struct wait wait = {call->thread, address, call->start_ns, call->end_ns,
			    *open_wakes(arrows, call->thread)};
	if (!wait.awaited) {
		decide(arrows, &wait);
		return;
	}
	if (arrows->undecided_count == UNDECIDED_LIMIT) {
		decide(arrows, arrows->undecided);
		memmove(arrows->undecided, arrows->undecided + 1,
			--arrows->undecided_count * sizeof wait);
	}
	arrows->undecided[arrows->undecided_count++] = wait;
}

static void end_join(const struct arrows *arrows, const struct call *call, uint64_t handle)
{
	struct thread *joined = process_find_handle(call->thread->process, handle);
	if (joined && joined->ending && joined->end_ns >= call->start_ns)
		emit(arrows, (struct arrow){ARROW_JOIN, joined, call->thread, joined->end_ns,
					    call->end_ns, call->end_ns - call->start_ns});
}

void arrows_call_end(struct arrows *arrows, const struct call *call)
{
	if (!call->id)
		return;
	messages_call_end(arrows->messages, call);
	bool succeeded = call_succeeded(call);
	uint64_t address = (uint64_t)fields_number(call->fields, FIELD_ADDRESS, 0);
	if (may_wake(call)) {
		/* A barrier is opened by the last to arrive, whom glibc calls serial. */
		bool woke = !call_is(call->id, TRAIT_BARRIER) ||
			    call->result == PTHREAD_BARRIER_SERIAL_THREAD;
		if (succeeded && address && woke)
			remember_wake(arrows, call, address);
		release_undecided(arrows, call);
		if (woke)
			return;
	}
	if (!succeeded)
		return;

	struct half_creation creator = {call->thread, call->start_ns, true};
	bool is_lock = call->effect == EFFECT_LOCK || call->effect == EFFECT_READ_LOCK;
	uint64_t handle = (uint64_t)fields_number(call->fields, FIELD_THREAD, 0);
	int64_t pid = fields_number(call->fields, FIELD_PID, 0);
	if (address && (call->effect == EFFECT_WAIT || (is_lock && call->waited)))
		end_wait(arrows, call, address);
	else if (handle && call->effect == EFFECT_JOIN)
		end_join(arrows, call, handle);
	else if (handle && call->effect == EFFECT_CREATE_THREAD)
		match_creation(arrows, call->thread->process, false, handle, creator);
	else if (pid > 0 && (call->effect == EFFECT_FORK || call->effect == EFFECT_SPAWN))
		match_creation(arrows, call->thread->process, true, (uint64_t)pid, creator);
}
