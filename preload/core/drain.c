#include "preload/core/drain.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/environment.h"
#include "preload/core/guard.h"
#include "preload/core/home.h"
#include "preload/core/registry.h"
#include "preload/core/rings.h"
#include "preload/core/shortage.h"
#include "writer/clock.h"
#include "writer/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

enum { WARMING_STEP = 256 << 10, PAUSE_SIZE_LIMIT = 2 * EVENT_HEADER_SIZE + JUMBO_HEADER_SIZE + 1 };

static void warn_of_loss(struct thread *thread, int error)
{
	thread->drain_error = error;
	shortage_warn_of_events(error);
}

static void consider_counter(void)
{
	static atomic_flag asked = ATOMIC_FLAG_INIT;
	if (atomic_flag_test_and_set(&asked))
		return;
	char source[32];
	file_read_text(AT_FDCWD, "/sys/devices/system/clocksource/clocksource0/current_clocksource",
		       source, sizeof source);
	clock_consider_counter(source);
}

/* Tells readers that the time since `start_ns` was the tracer's. */
static void mark_pause(struct ring *ring, uint64_t start_ns, bool is_drain)
{
	uint64_t end_ns = clock_now(), state = ring->state;
	start_ns = start_ns > ring->last_clock_ns ? start_ns : ring->last_clock_ns;
	ring->last_clock_ns = end_ns > start_ns ? end_ns : start_ns;
	uint8_t *first = ring_at(ring, state_head(state));
	uint8_t *to = event_put(first, EVENT_FLUSH_BEGIN, start_ns, NULL, 0);
	if (!is_drain)
		to = record_finish(to, record_begin(to, RECORD_NOTHING), start_ns);
	to = event_put(to, EVENT_FLUSH_END, ring->last_clock_ns, NULL, 0);
	ring->state = state_advanced(state, (size_t)(to - first));
}

/* A thread that has come so far is likely to go on, and each call that waits for the vDSO and
 * its share of a page fault costs as much as five later ones. */
static void warm_up(struct thread *thread, size_t size)
{
	struct appender *appender = &thread->appender;
	struct ring *ring = appender->ring;
	uint64_t head = state_head(ring->state);
	if (head + size <= appender->cold_head)
		return;
	uint64_t start_ns = clock_now(), end = ((head + size) | (WARMING_STEP - 1)) + 1;
	consider_counter();
	/* Only tried, since others take the two locks in the opposite order. */
	if (lock_take(&process->registry_lock, 0)) {
		rings_warm(thread, MAX(head, appender->cold_head), MIN(end, ring->capacity));
		lock_release(&process->registry_lock);
	}
	appender->cold_head = end < ring->capacity ? end : UINT64_MAX;
	if (head + PAUSE_SIZE_LIMIT <= ring_limit(ring))
		mark_pause(ring, start_ns, false);
}

static void drain(struct thread *thread)
{
	struct ring *ring = thread->appender.ring;
	uint64_t start_ns = clock_now();
	struct stream_home home;
	int error = -EBADF;
	/* Another thread may close a descriptor in the moment after we got it. */
	for (int attempt = 0; error == -EBADF && attempt < 3; attempt++) {
		error = home_open(&home);
		error = error ? error : stream_drain(&home, ring);
		home_close(&home);
	}
	if (error) {
		warn_of_loss(thread, -error);
		return;
	}
	mark_pause(ring, start_ns, true);
}

/* Makes sure that the ring may be filled up to `position`. */
static void free_up_to(struct thread *thread, uint64_t position)
{
	struct ring *ring = thread->appender.ring;
	uint64_t part_end = ((position - 1) | (ring->capacity / DROP_FRACTION - 1)) + 1;
	if (ring_checkpoint(ring)->tail + ring->capacity < position)
		ring_drop(ring, part_end - ring->capacity, state_head(ring->state),
			  thread->drain_error);
}

/* `to` is unused, or an earlier copy that stays sound throughout: a kill may come
 * at any moment, and the bytes before its head only get the values that they have. */
static void copy_ring(struct ring *to, struct ring *from)
{
	uint64_t state = from->state, head = state_head(state);
	memcpy(to->bytes, from->bytes, head < from->capacity ? head : from->capacity);
	memcpy(to->bytes + from->capacity, ring_kept(from), ring_checkpoint(from)->kept_size);
	struct ring header = *from;
	header.state = state;
	header.status = to->status;
	/* Paired with the sealer's load of the state: the bytes are there before the head. */
	atomic_thread_fence(memory_order_release);
	*to = header;
	to->status = from->status;
}

void drain_copy_ring(struct thread *thread)
{
	lock_take(&process->registry_lock, LOCK_FOREVER);
	thread->ring_offset = 0;
	struct ring *ring = process->state == PROCESS_RUNNING ? rings_add(thread) : NULL;
	lock_release(&process->registry_lock);
	lock_take(&thread->lock, LOCK_FOREVER);
	/* First, or the owner would go on filling the ring that a kill loses. */
	thread->appender.limit = 0;
	atomic_thread_fence(memory_order_seq_cst);
	thread->quick_limit = 0;
	if (ring)
		copy_ring(ring, thread->appender.ring);
	thread->next_ring = ring;
	thread->ring_generation = rings_generation();
	lock_release(&thread->lock);
}

/* The old ring stays mapped: an interrupted wrapper may still look at it. */
static void move_to_copy(struct thread *thread)
{
	if (!thread->next_ring)
		return;
	copy_ring(thread->next_ring, thread->appender.ring);
	thread->appender.ring = thread->next_ring;
	thread->next_ring = NULL;
	if (thread->tid == SYSTEM(gettid))
		guard_greet_auditor(thread);
}

static void make_room(struct thread *thread, void *argument)
{
	size_t size = *(size_t *)argument;
	lock_take_between_execs(&thread->lock);
	move_to_copy(thread);
	struct ring *ring = thread->appender.ring;
	thread->appender.limit = 0;
	if (ring->status == RING_IN_USE) {
		warm_up(thread, size);
		uint64_t head = state_head(ring->state),
			 lap_end = (head | (ring->capacity - 1)) + 1;
		if (head + size + PADDING_LEAST > lap_end) {
			free_up_to(thread, lap_end);
			ring_pad(ring);
			if (!settings.flight)
				drain(thread);
		}
		free_up_to(thread, state_head(ring->state) + size);
		append_allow(&thread->appender);
	}
	lock_release(&thread->lock);
}

bool drain_make_room(struct thread *thread, size_t size)
{
	guard_run(thread, make_room, &size);
	struct ring *ring = thread->appender.ring;
	return ring && ring->status == RING_IN_USE;
}

void drain_around_ring(struct thread *thread, struct iovec *parts, size_t count, uint64_t clock_ns)
{
	lock_take_between_execs(&thread->lock);
	move_to_copy(thread);
	struct ring *ring = thread->appender.ring;
	struct stream_home home;
	int error = home_open(&home);
	if (!error && ring->status == RING_IN_USE)
		error = stream_append(&home, ring, parts, count, clock_ns);
	home_close(&home);
	if (error) {
		warn_of_loss(thread, -error);
		ring->dropped.events++;
		ring->dropped.error = -error;
	}
	lock_release(&thread->lock);
}

int drain_seal(const struct stream_home *home, struct thread *thread, const struct closing *closing,
	       bool final)
{
	struct ring *ring = thread->appender.ring;
	int dropped_because = 0;
	/* A stream that has begun must be finished now, or the emulator refuses the
	 * trace. One that has not can wait for room, as long as its ring does. */
	bool may_drop = ring_checkpoint(ring)->file_size || thread->ring_is_private;
	int error = home->directory < 0
			    ? home->directory
			    : stream_seal(home, ring, closing, may_drop, &dropped_because);
	if (error || dropped_because)
		warn_of_loss(thread, error ? -error : dropped_because);
	if (!error && final) {
		ring->status = RING_SEALED;
		placement_release_all(home->directory, ring);
	}
	return error;
}

void drain_seal_ended(struct thread *thread)
{
	lock_take_between_execs(&thread->lock);
	move_to_copy(thread);
	if (thread->appender.ring->status == RING_IN_USE) {
		struct stream_home home;
		home_open(&home);
		drain_seal(&home, thread, &(struct closing){.cause = ENDING_THREAD}, true);
		home_close(&home);
	}
	lock_release(&thread->lock);
}
