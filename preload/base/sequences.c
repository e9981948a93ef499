#include "preload/base/sequences.h"

#include "base/system.h"
#include "preload/base/assembly.h"
#include "preload/base/environment.h"
#include "writer/append.h"

#include <stddef.h>
#include <string.h>

#if defined(__x86_64__)

/* The signature is glibc's, and that in SEQUENCE(). */
enum { SIGNATURE = 0x53053053, UNREGISTER = 1, NO_CPU = -1 };

struct area {
	_Alignas(32) int32_t first_cpu;
	int32_t cpu;
	uint64_t sequence;
};

/* Weak: an older glibc has neither, and a newer one has them in the loader. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

/* The kernel writes here until the thread is gone. A forked child keeps the registration. */
static __thread struct area own_area = {.cpu = NO_CPU};

static bool is_switched_off(void)
{
	static const char setting[] = "glibc.pthread.rseq=0";
	for (const char *at = environment_get("GLIBC_TUNABLES"); at && *at; at++)
		if (!strncmp(at, setting, sizeof setting - 1))
			return true;
	return false;
}

bool sequences_need_registering(void)
{
	/* First asked as the process starts, before the program can change its environment. */
	static _Atomic enum { UNKNOWN, NO, YES } answer;
	if (answer == UNKNOWN)
		answer = (&__rseq_size && __rseq_size) || is_switched_off() ? NO : YES;
	return answer == YES;
}

bool sequences_begin(void)
{
	struct area *area = &own_area;
	if (sequences_need_registering()) {
		if (area->cpu < 0)
			SYSTEM(rseq, area, sizeof *area, 0, SIGNATURE);
	} else if (&__rseq_size && __rseq_size) {
		area = (struct area *)(thread_pointer() + __rseq_offset);
	}
	/* The same in every thread. */
	if (!append_slot_offset)
		append_slot_offset = (intptr_t)&area->sequence - (intptr_t)thread_pointer();
	return area->cpu >= 0;
}

bool sequences_unregister(void)
{
	return own_area.cpu >= 0 &&
	       SYSTEM(rseq, &own_area, sizeof own_area, UNREGISTER, SIGNATURE) == 0;
}

#else

bool sequences_begin(void)
{
	return false;
}

bool sequences_need_registering(void)
{
	return false;
}

bool sequences_unregister(void)
{
	return false;
}

#endif
