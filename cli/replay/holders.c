/* A wait may name the holder at its start. Each release that finds a waiter is recorded,
 * so the releases during a wait tell who held the lock for how much of it. For a runtime's
 * lock, the release is the call that wakes the waiter. */
#include "cli/replay/holders.h"

#include "base/hash.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
	/* A waiter that has not got a released lock by then has lost it to another thread. */
	WAKE_UP_LIMIT_NS = 100 * 1000 * 1000,
	/* The releaser of a shorter wait is not looked for, nor among more streams. */
	SEARCHED_WAIT_NS = 1000 * 1000,
	SEARCHED_LANE_LIMIT = 1024,
	LOCK_SLOTS = 4096,
	RELEASE_LIMIT = 8,
	/* A semaphore is a lock while it is posted so many times as often by its last taker as
	 * by others. The score stays within the limit, so that it can change its use. */
	STRANGER_WEIGHT = 4,
	SCORE_LIMIT = 64,
	/* One that lets several in passes for a lock a few times, by chance. */
	LEAST_TURNS = 4,
};

/* An address of an image or, if it is shared, of a host; a file; or a host's pid. */
struct lock_key {
	const void *space;
	uint64_t address;
};

/* The latest that is known of a lock, or of anything else that threads wait on. */
struct lock {
	struct lock_key key;
	int64_t clock_ns;
	struct thread *thread;
	bool is_released, woke_all;
	struct site taken_at;
	/* Of a file: the opening that was locked, by its serial, and who made that. */
	uint64_t opening;
	struct thread *opener;
	int score;
	/* A ring. */
	struct release {
		struct thread *thread;
		int64_t clock_ns;
	} releases[RELEASE_LIMIT];
	size_t release_count;
};

/* A thread whose stream ended in a wait. */
struct waiter {
	struct thread *thread;
	/* Of its call, if it was in one; `mutex` is that of a condition. */
	int64_t since_ns;
	struct lock_key key, mutex;
	/* For flock(): its own, which cannot be in its way. */
	uint64_t opening;
	bool is_for_lock, is_for_semaphore, names_holder;
	/* As its call found it, and as it was seen at the end. */
	struct holder first, probed;
	struct lock_key probed_key;
};

/* The latest hand-over of a semaphore that has no address. */
struct turns {
	const struct thread *waker, *woken;
	int score;
};

struct holders {
	const struct replay_state *state;
	/* A cache: without news of a lock, the holder at the start of a wait counts. */
	struct lock locks[LOCK_SLOTS];
	/* By thread index. */
	struct table waiters;
	struct table kinds;
	/* By the stack of the waits. */
	struct table turns;
	/* Of the call in hand. */
	struct lock_wait wait;
};

struct holders *holders_open(const struct replay_state *state)
{
	struct holders *holders = allocate(sizeof *holders);
	holders->state = state;
	return holders;
}

struct thread *holder_in_fields(const struct thread *waiter, const struct fields *fields)
{
	const struct process_state *process = process_state(waiter->process);
	if (fields_has(fields, FIELD_THREAD))
		return table_get(&process->by_handle, (uint64_t)fields->numbers[FIELD_THREAD]);
	int tid = (int)fields_number(fields, FIELD_HOLDER, 0);
	struct thread *holder = tid ? process_find_tid(waiter->process, tid) : NULL;
	if (holder || !tid || !fields_has(fields, FIELD_SHARED))
		return holder;
	holder = table_get(&process->host->threads, (unsigned)tid);
	return holder && holder->process->pid_namespace == waiter->process->pid_namespace ? holder
											  : NULL;
}

static struct holder named_holder(const struct thread *waiter, const struct fields *fields)
{
	const struct thread *thread = holder_in_fields(waiter, fields);
	return (struct holder){.tid = thread ? thread->tid
					     : (int)fields_number(fields, FIELD_HOLDER, 0),
			       .thread = thread};
}

static struct lock_key key_in_fields(const struct thread *thread, const struct fields *fields,
				     enum field field)
{
	return (struct lock_key){fields_has(fields, FIELD_SHARED)
					 ? (void *)process_state(thread->process)->host
					 : thread->process->image,
				 (uint64_t)fields_number(fields, field, 0)};
}

static struct lock_key key_of(const struct call *call)
{
	const struct process *process = call->thread->process;
	if (call->effect == EFFECT_FILE_LOCK)
		return (struct lock_key){call->file, call->file != NULL};
	/* A signal ends the poll of the process that it is sent to. */
	if (call->effect == EFFECT_POLL || call_is(call->id, TRAIT_SIGNALS))
		return (struct lock_key){
			&process_state(process)->host->threads,
			pid_key(process, call->effect == EFFECT_POLL
						 ? process->pid
						 : fields_number(call->fields, FIELD_PID, 0))};
	if (is_on_semaphore_set(call))
		return (struct lock_key){process_state(process)->host, lock_address(call)};
	return key_in_fields(call->thread, call->fields, FIELD_ADDRESS);
}

static bool is_same_key(struct lock_key a, struct lock_key b)
{
	return a.space == b.space && a.address == b.address;
}

static struct lock *slot_of(struct holders *holders, struct lock_key key)
{
	uint64_t hash = key.address * HASH_FACTOR;
	/* Two, so that a lock is not lost to one busy neighbour, or its twin in another process. */
	struct lock *pair = &holders->locks[(hash >> 32) % (LOCK_SLOTS / 2) * 2];
	if (is_same_key(pair[0].key, key) || is_same_key(pair[1].key, key))
		return pair + is_same_key(pair[1].key, key);
	return pair + (pair[1].clock_ns < pair[0].clock_ns);
}

static const struct lock *news_of(struct holders *holders, struct lock_key key)
{
	static const struct lock none;
	const struct lock *lock = slot_of(holders, key);
	return is_same_key(lock->key, key) ? lock : &none;
}

static struct lock *entry_of(struct holders *holders, struct lock_key key)
{
	struct lock *lock = slot_of(holders, key);
	if (!is_same_key(lock->key, key))
		*lock = (struct lock){.key = key};
	return lock;
}

static void note_taken(struct lock *lock, struct thread *thread, int64_t clock_ns, struct site site)
{
	if (lock->clock_ns > clock_ns)
		return;
	if (site.call || lock->thread != thread || lock->is_released)
		lock->taken_at = site;
	lock->clock_ns = clock_ns;
	lock->thread = thread;
	lock->is_released = false;
}

static void note_release(struct lock *lock, const struct call *call)
{
	lock->releases[lock->release_count++ % RELEASE_LIMIT] =
		(struct release){call->thread, call->start_ns};
	if (lock->clock_ns > call->start_ns)
		return;
	if (lock->thread && !lock->is_released)
		lock->score += lock->thread == call->thread ? 1 : -STRANGER_WEIGHT;
	lock->score = MAX(MIN(lock->score, SCORE_LIMIT), -SCORE_LIMIT);
	lock->clock_ns = call->start_ns;
	lock->thread = call->thread;
	lock->is_released = true;
	lock->woke_all = call_is(call->id, TRAIT_WAKES_ALL);
}

static bool releases(const struct call *call)
{
	return call->effect == EFFECT_UNLOCK || call->effect == EFFECT_WAKE ||
	       call_is(call->id, TRAIT_SIGNALS) ||
	       (is_on_semaphore_set(call) && fields_number(call->fields, FIELD_OPERATION, 0) > 0);
}

/* The release that the thread is in, if that began during the wait. A waiter often takes its
 * waker's CPU, and a call says what it released only when it ends. */
static const struct call *open_release(const struct holders *holders, const struct thread *thread,
				       const struct call *wait)
{
	const struct lane *lane = thread ? &holders->state->lanes[thread->stream->index] : NULL;
	if (!lane || lane->thread != thread || !lane->depth || thread == wait->thread)
		return NULL;
	const struct call *open = &lane->frames[lane->depth - 1].call;
	bool fits = wait->effect == EFFECT_POLL
			    ? call_is(open->id, TRAIT_SIGNALS)
			    : open->effect ==
				      (wait->effect == EFFECT_WAIT ? EFFECT_WAKE : EFFECT_UNLOCK);
	return fits && open->start_ns > wait->start_ns ? open : NULL;
}

/* NULL unless just one thread is in such a release. */
static const struct call *only_open_release(const struct holders *holders, const struct call *wait,
					    bool is_shared)
{
	const struct replay_state *state = holders->state;
	const struct call *found = NULL;
	if (wait->end_ns - wait->start_ns < SEARCHED_WAIT_NS || !call_succeeded(wait) ||
	    state->lane_count > SEARCHED_LANE_LIMIT)
		return NULL;
	for (size_t i = 0; i < state->lane_count; i++) {
		const struct call *open = open_release(holders, state->lanes[i].thread, wait);
		if (!open || (!is_shared && open->image != wait->image))
			continue;
		if (found)
			return NULL;
		found = open;
	}
	return found;
}

struct tenure {
	struct thread *thread;
	int64_t from_ns, until_ns, total_ns;
};

struct tenures {
	struct tenure items[RELEASE_LIMIT + 1];
	size_t count;
	/* Up to here, the wait is accounted for. */
	int64_t until_ns;
};

static void add_tenure(struct tenures *tenures, struct thread *thread, int64_t until_ns)
{
	struct tenure *tenure = tenures->items;
	while (tenure < tenures->items + tenures->count && tenure->thread != thread)
		tenure++;
	if (tenure == tenures->items + tenures->count) {
		tenures->count++;
		*tenure = (struct tenure){thread, .from_ns = tenures->until_ns};
	}
	tenure->total_ns += until_ns - tenures->until_ns;
	tenure->until_ns = tenures->until_ns = until_ns;
}

/* Where there were more releases than are kept, the kept ones stand for all. */
static struct tenures tenures_until_last_release(const struct lock *lock, const struct call *call)
{
	struct tenures tenures = {.until_ns = call->start_ns};
	size_t first =
		lock->release_count > RELEASE_LIMIT ? lock->release_count - RELEASE_LIMIT : 0;
	for (size_t i = first; i < lock->release_count; i++) {
		const struct release *release = &lock->releases[i % RELEASE_LIMIT];
		if (release->clock_ns <= tenures.until_ns || release->thread == call->thread)
			continue;
		if (i == first && first)
			tenures.until_ns = release->clock_ns;
		else
			add_tenure(&tenures, release->thread, release->clock_ns);
	}
	return tenures;
}

static void find_main_holder(struct holders *holders, const struct lock *lock, struct call *call)
{
	struct lock_wait *wait = &holders->wait;
	struct tenures tenures = tenures_until_last_release(lock, call);
	enum lock_identity identity = wait->kind->identity;
	bool knows_taker = identity != LOCK_IS_SITE && identity != LOCK_IS_SERVER_SITE &&
			   !lock->is_released && lock->thread != call->thread;
	struct thread *last = knows_taker ? lock->thread : NULL;
	if (!tenures.count && call->partner && (!last || lock->clock_ns < call->start_ns))
		last = call->partner;
	const struct call *release = open_release(holders, last ?: lock->thread, call);
	if (!release && !last &&
	    call->end_ns - tenures.until_ns > tenures.until_ns - call->start_ns)
		release = only_open_release(holders, call, wait->is_shared);
	if (release && release->start_ns > tenures.until_ns)
		add_tenure(&tenures, release->thread, release->start_ns);
	else if (last)
		add_tenure(&tenures, last, call->end_ns);

	struct tenure longest = {call->partner, call->start_ns, call->end_ns, 0};
	for (size_t i = 0; i < tenures.count; i++)
		if (tenures.items[i].total_ns > longest.total_ns)
			longest = tenures.items[i];
	call->partner = longest.thread;
	wait->held_from_ns = longest.from_ns;
	wait->held_until_ns = longest.until_ns;
}

static bool was_released_by(const struct lock *lock, const struct thread *thread)
{
	for (size_t i = 0; i < MIN(lock->release_count, RELEASE_LIMIT); i++)
		if (lock->releases[i].thread == thread)
			return true;
	return false;
}

/* Each waiter of Python's sleeps on a lock of its own, so the waits with one stack stand for the
 * semaphore. If it lets in one at a time, whoever was woken last is the next to wake another;
 * or the last waker is, having taken it again. */
static bool is_passed_on(struct holders *holders, const struct lock *own, const struct call *call)
{
	struct turns *turns = table_object(&holders->turns, (uintptr_t)call->stack, sizeof *turns);
	const struct thread *waker = own->thread;
	if (!own->is_released || own->clock_ns < call->start_ns) {
		const struct call *release = only_open_release(holders, call, false);
		waker = release ? release->thread : NULL;
	}
	if (!call_succeeded(call))
		return turns->score >= LEAST_TURNS;
	/* A producer also wakes again and again, but was never woken itself. */
	if (waker && waker == turns->waker)
		turns->score += turns->score > 0;
	else if (waker && turns->waker)
		turns->score += waker == turns->woken ? 1 : -STRANGER_WEIGHT;
	turns->score = MAX(MIN(turns->score, SCORE_LIMIT), -SCORE_LIMIT);
	turns->waker = waker;
	turns->woken = call->thread;
	return turns->score >= LEAST_TURNS;
}

/* Whether a semaphore is posted by the thread that took it. */
static bool is_used_as_lock(struct holders *holders, const struct lock *lock,
			    const struct lock_kind *kind, const struct call *call)
{
	if (kind == &python_semaphore)
		return is_passed_on(holders, lock, call);
	/* Who takes a futex is not seen. */
	if (kind == &binary_semaphore)
		return was_released_by(lock, call->thread);
	if (lock->score)
		return lock->score > 0;
	if (!lock->is_released && open_release(holders, lock->thread, call))
		return true;
	/* Python takes a free lock unseen. One that stands for an event is released only once. */
	return kind != &semaphore_lock && lock->release_count > 1 &&
	       lock->releases[(lock->release_count - 2) % RELEASE_LIMIT].clock_ns > call->start_ns;
}

static void add_waiter(struct holders *holders, const struct call *call, struct lock_key key,
		       const struct lock_kind *kind)
{
	struct waiter *waiter =
		table_object(&holders->waiters, call->thread->index, sizeof *waiter);
	/* Of nested calls, the innermost closes first. */
	if (waiter->since_ns)
		return;
	waiter->thread = call->thread;
	waiter->since_ns = call->start_ns;
	waiter->key = key;
	waiter->mutex = key_in_fields(call->thread, call->fields, FIELD_MUTEX);
	waiter->opening = call->id == CALL_flock && call->opening ? call->opening->serial : 0;
	waiter->is_for_lock = call->lock;
	waiter->is_for_semaphore = kind && kind->is_doubtful;
	waiter->names_holder = kind && kind->identity <= LOCK_IS_FILE;
	waiter->first = named_holder(call->thread, call->fields);
	if (waiter->first.thread)
		note_taken(entry_of(holders, key), (struct thread *)waiter->first.thread,
			   call->start_ns, (struct site){0});
}

static const struct lock_kind *kind_of(struct holders *holders, const struct call *call)
{
	if (!call->waited || call->effect == EFFECT_TRY_LOCK)
		return NULL;
	if (call->effect == EFFECT_WAIT || call->effect == EFFECT_POLL)
		return lock_kind_of_wait(&holders->kinds, call);
	return call->effect == EFFECT_FILE_LOCK ? &file_lock : &libc_lock;
}

static bool releases_file(const struct call *call)
{
	int64_t operation = fields_number(call->fields, FIELD_OPERATION, 0);
	if (call->id == CALL_flock)
		return operation & LOCK_UN;
	return call->id == CALL_lockf ? operation == F_ULOCK
				      : fields_number(call->fields, FIELD_TYPE, 0) == F_UNLCK;
}

void holders_call_end(struct holders *holders, struct call *call)
{
	struct lock_key key = key_of(call);
	if (!key.address)
		return;
	bool succeeded = call_succeeded(call) && !call->result;
	if (releases(call) || (call->effect == EFFECT_FILE_LOCK && releases_file(call))) {
		if (call_succeeded(call))
			note_release(entry_of(holders, key), call);
		return;
	}
	const struct lock_kind *kind = kind_of(holders, call);
	const struct lock *lock = kind ? news_of(holders, key) : NULL;
	if (kind && (!kind->is_doubtful || is_used_as_lock(holders, lock, kind, call))) {
		holders->wait = (struct lock_wait){
			kind, .is_shared = fields_has(call->fields, FIELD_SHARED) ||
					   is_on_semaphore_set(call) ||
					   kind->identity == LOCK_IS_FILE ||
					   kind->identity == LOCK_IS_SERVER_SITE};
		call->lock = &holders->wait;
		find_main_holder(holders, lock, call);
	}
	if (call->outcome == OUTCOME_UNFINISHED && call->waited &&
	    call->thread->ending != ENDING_EXEC)
		add_waiter(holders, call, key, kind);
	/* The end of a futex wait is only a chance to take the lock. */
	if (!succeeded || call->effect == EFFECT_POLL || call_is(call->id, TRAIT_MAY_BE_LOCK))
		return;
	struct lock *taken = entry_of(holders, key);
	note_taken(taken, call->thread, call->end_ns, site_of(call));
	if (call->effect == EFFECT_WAIT && fields_number(call->fields, FIELD_COUNT, 0) > 1)
		taken->score = -SCORE_LIMIT;
	if (call->opening) {
		taken->opening = call->opening->serial;
		taken->opener = call->opening->opener;
	}
}

void holders_take_probe(struct holders *holders, struct thread *thread, const struct fields *fields)
{
	if (!holders || !fields_has(fields, FIELD_ADDRESS))
		return;
	struct waiter *waiter = table_object(&holders->waiters, thread->index, sizeof *waiter);
	waiter->thread = thread;
	waiter->probed = named_holder(thread, fields);
	waiter->probed_key = key_in_fields(thread, fields, FIELD_ADDRESS);
}

static bool outlasts(const struct thread *thread, const struct thread *waiter)
{
	return thread && thread->process->end_ns + WAKE_UP_LIMIT_NS >= waiter->end_ns;
}

/* The lock belongs to the opening, so a shell keeps what flock(1) has locked for it. */
static struct holder holder_of_file(const struct lock *known, const struct waiter *waiter)
{
	const struct thread *thread =
		outlasts(known->thread, waiter->thread) ? known->thread : known->opener;
	bool is_own = waiter->opening ? waiter->opening == known->opening
				      : thread && thread->process == waiter->thread->process;
	if (known->is_released || is_own || !outlasts(thread, waiter->thread))
		return (struct holder){0};
	return (struct holder){.tid = thread->tid, .thread = thread};
}

static bool may_be_waking(const struct lock *known, const struct waiter *waiter)
{
	if (known->clock_ns < waiter->since_ns)
		return false;
	/* A later waiter found it to be the holder, so its call was about to return. */
	if (!known->is_released && known->thread == waiter->thread)
		return waiter->first.thread != waiter->thread;
	return known->is_released && waiter->thread->end_ns - known->clock_ns < WAKE_UP_LIMIT_NS;
}

static struct holder holder_by_news(const struct lock *known, const struct waiter *waiter)
{
	if (known->opening)
		return holder_of_file(known, waiter);
	/* A mutex may have been taken unseen since; a semaphore not. */
	bool is_stale = known->clock_ns < waiter->since_ns &&
			(known->is_released || !waiter->is_for_semaphore);
	if (!known->thread || is_stale)
		return waiter->first;
	bool is_doubtful = known->is_released || (waiter->is_for_semaphore && !waiter->is_for_lock);
	if (may_be_waking(known, waiter) || (known->thread == waiter->thread && is_doubtful))
		return (struct holder){0};
	return (struct holder){
		.tid = known->thread->tid, .thread = known->thread, .is_guess = known->is_released};
}

/* A signal has surely reached the waiter of a condition, and yet its call did not end. */
static bool retakes_mutex(struct holders *holders, const struct waiter *waiter)
{
	const struct lock *condition = news_of(holders, waiter->key);
	if (!waiter->mutex.address || !condition->is_released ||
	    condition->clock_ns <= waiter->since_ns ||
	    waiter->thread->end_ns - condition->clock_ns < WAKE_UP_LIMIT_NS)
		return false;
	TABLE_FOR_EACH (entry, &holders->waiters) {
		const struct waiter *other = entry->value;
		if (!condition->woke_all && other != waiter && is_same_key(other->key, waiter->key))
			return false;
	}
	return true;
}

/* Returns false if the thread waits for no lock. */
static bool find_last_holder(struct holders *holders, const struct waiter *waiter,
			     struct holder *holder)
{
	struct lock_key key = waiter->key;
	if (waiter->probed_key.address) {
		*holder = waiter->probed;
		key = waiter->probed_key;
	} else if (waiter->is_for_lock || waiter->is_for_semaphore) {
		*holder = waiter->names_holder ? holder_by_news(news_of(holders, key), waiter)
					       : (struct holder){0};
	} else if (retakes_mutex(holders, waiter)) {
		/* Most programs signal while they hold the mutex. */
		const struct thread *signaller = news_of(holders, key)->thread;
		key = waiter->mutex;
		*holder = holder_by_news(news_of(holders, key), waiter);
		if (!holder->tid)
			*holder = (struct holder){
				.tid = signaller->tid, .thread = signaller, .is_guess = true};
	} else {
		return false;
	}
	if (key.address != waiter->key.address)
		holder->unrecorded_lock = key.address;
	const struct lock *known = news_of(holders, key);
	holder->has_just_woken = !waiter->probed_key.address && may_be_waking(known, waiter);
	if (known->thread == holder->thread && !known->is_released)
		holder->taken_at = known->taken_at;
	return true;
}

void holders_finish(struct holders *holders)
{
	if (!holders)
		return;
	const struct replay_state *state = holders->state;
	TABLE_FOR_EACH (entry, &holders->waiters) {
		const struct waiter *waiter = entry->value;
		struct holder holder;
		if (find_last_holder(holders, waiter, &holder))
			state->hooks.still_locked_out(state->context, waiter->thread,
						      waiter->since_ns, &holder);
	}
	table_clear(&holders->waiters, free);
	table_clear(&holders->kinds, NULL);
	table_clear(&holders->turns, free);
	free(holders);
}
