/* Finds the OpenMP runtime that an object would have called without us.
 *
 * A process may hold several, as Python does with extensions that bring their own.
 * A region started in one while its body asks another for its thread number would
 * compute the wrong result, so each calling object has its own answer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { OMP_CALLER_LIMIT = 8 };

/* One function of the runtimes, and what the objects that call it are bound to. */
struct omp_entry {
	struct omp_caller {
		/* An object's span; `end` is 0 while it is being filled. */
		_Atomic uintptr_t start, end;
		_Atomic unsigned epoch;
		void *_Atomic function;
	} callers[OMP_CALLER_LIMIT];
};

/* `caller` and `other` are addresses in the objects that may have made the call; the
 * second counts if the first does not import `name`. NULL if no runtime is loaded. */
void *omp_runtime_find(struct omp_entry *entry, const char *name, const void *caller,
		       const void *other);

/* After dlclose: another object may come to lie where a known one was. */
void omp_runtime_forget(void);

/* Whether the code lies in a runtime that a call has been passed to. */
bool omp_runtime_holds(uintptr_t address);
