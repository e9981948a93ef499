/* The kernel keeps only the time of the fork, and that in ticks of 10 ms. But on x86-64,
 * glibc's loader reads the cycle counter as its first act, for LD_DEBUG=statistics. */
#include "preload/base/exec_time.h"

#include "base/task_status.h"
#include "preload/base/loader.h"
#include "writer/clock.h"

#include <sys/auxv.h>

/* Short of the time in which the loader waited, and with that of an untraced image before. */
static uint64_t cpu_time_ns(void)
{
	return (uint64_t)clock_read(CLOCK_PROCESS_CPUTIME_ID);
}

#if defined(__x86_64__)

enum {
	/* The counter's rate is measured for one part in so many of the time to convert. */
	CALIBRATION_SHARE = 1000,
	CALIBRATION_LIMIT_NS = 2000000,
	/* A longer time is held against the age of the process. */
	PLAUSIBLE_NS = 50000000,
};

/* The clock was read between the two counts. */
struct reading {
	uint64_t before, after, clock_ns;
};

static struct reading first;

static struct reading take_reading(void)
{
	struct reading best = {0, UINT64_MAX, 0};
	for (int i = 0; i < 3; i++) {
		struct reading next = {.before = clock_ticks()};
		next.clock_ns = (uint64_t)clock_read(CLOCK_MONOTONIC);
		next.after = clock_ticks();
		best = next.after - next.before < best.after - best.before ? next : best;
	}
	return best;
}

void exec_time_prepare(void)
{
	first = take_reading();
}

/* The variable has no symbol. Of the loader's constants, it is the nearest to the counter. */
static uint64_t find_loader_ticks(void)
{
	struct dl_find_object loader;
	const Elf64_Phdr *segments = NULL;
	size_t count = loader_object_at(getauxval(AT_BASE), &loader)
			       ? loader_segments(&loader, &segments)
			       : 0;
	uint64_t nearest = 0;
	for (size_t i = 0; i < count; i++) {
		if (segments[i].p_type != PT_GNU_RELRO)
			continue;
		const uint64_t *words =
			(const uint64_t *)((loader.dlfo_link_map->l_addr + segments[i].p_vaddr) &
					   ~7UL);
		for (size_t at = 0; at < segments[i].p_memsz / sizeof *words; at++)
			if (words[at] > nearest && words[at] < first.before)
				nearest = words[at];
	}
	return nearest;
}

static bool is_within_life(uint64_t age_ns)
{
	struct task_status status;
	if (age_ns < PLAUSIBLE_NS)
		return true;
	if (!task_status_read(TASK_SELF, TASK_SELF, &status))
		return age_ns < cpu_time_ns() + PLAUSIBLE_NS;
	int64_t fork_ns = status.start_ticks * (int64_t)(1000000000 / getauxval(AT_CLKTCK));
	return (int64_t)age_ns <= clock_read(CLOCK_BOOTTIME) - fork_ns;
}

static uint64_t age_ns(void)
{
	uint64_t loader_ticks = find_loader_ticks();
	struct reading last;
	do
		last = take_reading();
	while (last.before - first.after < (first.before - loader_ticks) / CALIBRATION_SHARE &&
	       last.clock_ns - first.clock_ns < CALIBRATION_LIMIT_NS && loader_ticks);
	/* Each doubt shortens it, so that no child starts before its parent's call. */
	double rate =
		(double)(last.clock_ns - first.clock_ns) / (double)(last.after - first.before);
	double age = rate * (double)(clock_ticks() - loader_ticks);
	return loader_ticks && age < (double)INT64_MAX && is_within_life((uint64_t)age)
		       ? (uint64_t)age
		       : cpu_time_ns();
}

#else

void exec_time_prepare(void)
{
}

static uint64_t age_ns(void)
{
	return cpu_time_ns();
}

#endif

uint64_t exec_time_ns(void)
{
	uint64_t age = age_ns(), now_ns = clock_now();
	return age < now_ns ? now_ns - age : now_ns;
}
