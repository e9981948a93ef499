#include "writer/clock.h"

#include "base/system.h"

#include <string.h>
#include <sys/param.h>

enum {
	/* NTP slews by at most 500 ppm, so an anchor this young is within 0.5 µs. */
	ANCHOR_LIFE_NS = 1000000,
	/* The least time over which a rate is measured. Anchors then live ever longer. */
	ANCHOR_STEP_NS = 50000,
	/* A reading that took longer was interrupted, and anchors nothing. */
	BRACKET_LIMIT_NS = 250,
	/* Two rates in a row must agree to one part in this many, or to within a bracket. */
	RATE_AGREEMENT = 2000,
	/* For a thread that was descheduled while it moved the anchor. */
	MOVE_PATIENCE_MS = 2000,
};

__attribute__((aligned(64))) struct clock_anchor clock_anchor;
static clock_reader *_Atomic read_clock;
static int64_t shift;
static atomic_bool counter_trusted, counter_forbidden;

void clock_start(clock_reader *read)
{
	read_clock = counter_forbidden ? NULL : read;
}

void clock_shift(int64_t shift_ns)
{
	shift = shift_ns;
}

void clock_resume_after_fork(void)
{
	clock_anchor.span = 0;
	clock_anchor.sequence = 0;
}

void clock_consider_counter(const char *source)
{
#if defined(__x86_64__)
	counter_trusted = !strcmp(source, "tsc\n");
#else
	/* The architecture promises it, and the kernel traps reads where a CPU fails to. */
	(void)source;
	counter_trusted = true;
#endif
}

void clock_forgo_counter(void)
{
	/* Paired with move_anchor(), whose last check either sees this, or came before it. */
	counter_forbidden = true;
	read_clock = NULL;
	for (int waited_ms = 0; clock_anchor.sequence % 2 && waited_ms < MOVE_PATIENCE_MS;
	     waited_ms++)
		system_nap(1000000);
	clock_anchor.span = 0;
}

int64_t clock_read(clockid_t clock)
{
	struct timespec now = {0, 0};
	clock_reader *read = atomic_load_explicit(&read_clock, memory_order_relaxed);
	if (read)
		read(clock, &now);
	else
		SYSTEM(clock_gettime, clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static uint64_t monotonic_ns(void)
{
	return (uint64_t)(clock_read(CLOCK_MONOTONIC) + shift);
}

/* The rate comes from the last two anchors, so it follows NTP; and since it must
 * match the one before, a suspend or a migration costs two periods on the vDSO
 * and no wrong time. */
static void move_anchor(struct clock_anchor *anchor, uint64_t sequence)
{
	uint64_t before = clock_ticks();
	uint64_t now_ns = monotonic_ns();
	uint64_t bracket = clock_ticks() - before, ticks = before + bracket / 2;
	uint64_t elapsed = ticks - anchor->ticks, old_rate = anchor->rate;
	if (!elapsed)
		return;
	uint64_t rate =
		(uint64_t)(((unsigned __int128)(now_ns - anchor->clock_ns) << 32) / elapsed);
	uint64_t change = rate > old_rate ? rate - old_rate : old_rate - rate;
	/* A suspend may have set the counter back. */
	bool steady = rate && (int64_t)elapsed > 0 &&
		      (change < rate / RATE_AGREEMENT ||
		       (unsigned __int128)change * elapsed >> 32 < BRACKET_LIMIT_NS);
	if (steady && bracket > ((uint64_t)BRACKET_LIMIT_NS << 32) / rate)
		return;
	if (!atomic_compare_exchange_strong(&anchor->sequence, &sequence, sequence + 1))
		return;
	anchor->ticks = ticks;
	anchor->clock_ns = now_ns;
	anchor->rate = rate;
	/* The rate is within one bracket in `elapsed`, and so within 0.5 µs in twice that. */
	anchor->span = steady && !counter_forbidden
			       ? MIN(((uint64_t)ANCHOR_LIFE_NS << 32) / rate, 2 * elapsed)
			       : 0;
	anchor->sequence = sequence + 2;
}

uint64_t clock_from_kernel(void)
{
	uint64_t now_ns = monotonic_ns();
	if (!atomic_load_explicit(&counter_trusted, memory_order_relaxed))
		return now_ns;
	uint64_t sequence = clock_anchor.sequence;
	if (sequence % 2 == 0 && (int64_t)(now_ns - clock_anchor.clock_ns) >= ANCHOR_STEP_NS &&
	    !counter_forbidden)
		move_anchor(&clock_anchor, sequence);
	return now_ns;
}
