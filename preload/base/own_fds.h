/* The few descriptors that the tracer must keep open. They have high numbers,
 * and the wrappers of close and dup2 treat them as if they were not there. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum kept {
	/* Held once the process gives up its rights; the first two survive exec. */
	KEPT_LOOM,
	KEPT_PROCESS,
	KEPT_RINGS,
	/* libunwind's pipe. */
	KEPT_UNWIND_READ,
	KEPT_UNWIND_WRITE,
	KEPT_COUNT
};

/* 0 until any is kept, which spares close a search. */
extern _Atomic int kept_lowest __attribute__((visibility("hidden")));

/* Keeps a copy of `fd`, and returns its number or a negative errno. */
int kept_take(enum kept which, int fd);

/* Where an image that had kept it would have left it. */
int kept_usual_number(enum kept which);
void kept_adopt(enum kept which, int fd);

/* -1 if it is not kept, or if the number has been given to another file. */
int kept_get(enum kept which);
void kept_release(enum kept which);

/* The lowest kept descriptor from `first` on, or -1. */
int kept_next(unsigned first);

static inline bool kept_is_ours(int fd)
{
	int lowest = atomic_load_explicit(&kept_lowest, memory_order_relaxed);
	return lowest && fd >= lowest && kept_next((unsigned)fd) == fd;
}

/* The program is about to use this number. Returns false if what had it cannot move. */
bool kept_make_way(int fd);
