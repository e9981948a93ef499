/* The few descriptors that the tracer must keep open. They have high numbers,
 * and the wrappers of close and dup2 treat them as if they were not there. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum own_fd {
	/* Held once the process gives up its rights; the first two survive exec. */
	OWN_FD_LOOM,
	OWN_FD_PROCESS,
	OWN_FD_RINGS,
	/* libunwind's pipe. */
	OWN_FD_UNWIND_READ,
	OWN_FD_UNWIND_WRITE,
	OWN_FD_COUNT
};

/* 0 until any is kept, which spares close a search. */
extern _Atomic int own_fd_lowest __attribute__((visibility("hidden")));

/* Keeps a copy of `fd`, and returns its number or a negative errno. */
int own_fd_take(enum own_fd which, int fd);

/* Where an image that had kept it would have left it. */
int own_fd_usual_number(enum own_fd which);
void own_fd_adopt(enum own_fd which, int fd);

/* -1 if it is not kept, or if the number has been given to another file. */
int own_fd_get(enum own_fd which);
void own_fd_release(enum own_fd which);

/* The lowest kept descriptor from `first` on, or -1. */
int own_fd_next(unsigned first);

static inline bool is_own_fd(int fd)
{
	int lowest = atomic_load_explicit(&own_fd_lowest, memory_order_relaxed);
	return lowest && fd >= lowest && own_fd_next((unsigned)fd) == fd;
}

/* The program is about to use this number. Returns false if what had it cannot move. */
bool own_fd_make_way(int fd);
