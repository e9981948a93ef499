#include "cli/replay/lock_kinds.h"

#include "cli/base/memory.h"
#include "cli/replay/symbols/places.h"
#include "writer/format/script_frame.h"

#include <fnmatch.h>

const struct lock_kind libc_lock = {0}, file_lock = {.identity = LOCK_IS_FILE},
		       semaphore_lock = {.is_doubtful = true, .may_guard_queue = true},
		       binary_semaphore = {.is_doubtful = true},
		       java_monitor = {"a Java monitor", .identity = LOCK_IS_SITE},
		       python_semaphore = {"a Python Semaphore", .identity = LOCK_IS_SITE,
					   .is_doubtful = true};

static const struct lock_kind no_lock, once_lock,
	futex_lock = {.may_guard_queue = true},
	gil = {"Python's interpreter lock (the GIL)", .identity = LOCK_IS_INTERPRETER},
	python_lock = {.name = "a Python Lock"}, python_rlock = {.name = "a Python RLock"},
	python_either = {.name = "a Python Lock or RLock"},
	python_doubtful = {"a Python Lock or RLock", .is_doubtful = true},
	python_parked = {"a Python Lock or RLock", .identity = LOCK_IS_SITE},
	row_lock = {"a PostgreSQL row lock", .identity = LOCK_IS_SERVER_SITE},
	table_lock = {"a PostgreSQL lock", .identity = LOCK_IS_SERVER_SITE};

#define PYTHON "@(lib|)python[0-9]*"
#define POSTGRES "@(postgres|postmaster)*"

/* The first that fits counts. Each is a pattern for fnmatch(), and a NULL one fits all. */
static const struct sign {
	/* The traced call, and the module that made it. */
	const char *call, *module;
	/* One of the callers: its symbol or, without one, its module. */
	const char *caller;
	/* The file of the innermost Python function. */
	const char *script;
	const struct lock_kind *kind;
} signs[] = {
	{"pthread_once", NULL, NULL, NULL, &libc_lock},
	/* Rust's Mutex and RwLock, parking_lot's, Abseil's, Qt's and GLib's. */
	{"futex", NULL,
	 "*@(::lock_contended|::read_contended|::write_contended|::lock_slow|::lock_shared_slow|"
	 "::lock_exclusive_slow|Mutex::LockSlow|Mutex::lockInternal|g_mutex_lock)*",
	 NULL, &futex_lock},
	/* A static variable's constructor in C++, and Rust's Once. */
	{"futex", NULL, "@(__cxa_guard_acquire|*::once::*Once?(>)::call?(::*|<*))", NULL,
	 &once_lock},
	{"futex", NULL, "std::counting_semaphore<1?(l)>::acquire", NULL, &binary_semaphore},

	{"pthread_cond_*", "libjvm*", "ObjectMonitor::@([Ee]nter|[Rr]eenter)*", NULL,
	 &java_monitor},

	{"*poll*", POSTGRES, "@(XactLockTableWait|LockTuple|*MultiXactIdWait)", NULL, &row_lock},
	{"*poll*", POSTGRES, "ProcSleep", NULL, &table_lock},

	/* Nothing else in CPython waits on a condition for a limited time. */
	{"pthread_cond_timedwait", PYTHON, NULL, NULL, &gil},
	{"sem_*", PYTHON, "Semaphore.acquire", "*/threading.py", &python_semaphore},
	/* Joins, events, conditions and queues are all made of locks. */
	{"sem_*", PYTHON, "@(*SimpleQueue*|_queue.*|ThreadHandle_join|PyEvent_Wait*)", NULL,
	 &no_lock},
	{"sem_*", PYTHON, NULL, "*/@(threading|queue|concurrent/futures/*|multiprocessing/*).py",
	 &no_lock},
	{"sem_*", PYTHON, "_PyParkingLot_Park", "*", &python_parked},
	{"sem_*", PYTHON, "*rlock_acquire*", NULL, &python_rlock},
	{"sem_*", PYTHON, "lock_PyThread_acquire_lock", "*", &python_lock},
	{"sem_*", PYTHON, "PyThread_acquire_lock*", "*", &python_either},
	{"sem_*", PYTHON, "PyThread_acquire_lock*", NULL, &python_doubtful},

	{"sem*", NULL, NULL, NULL, &semaphore_lock},
};

/* How far up the stack the lock's own function may be. A Once also calls the program's code,
 * which may wait for anything. */
enum { CALLER_LIMIT = 8, ONCE_CALLER_LIMIT = 2 };

static bool fits(const char *pattern, const char *text)
{
	return !pattern || (text && fnmatch(pattern, text, FNM_EXTMATCH) == 0);
}

static const char *name_of_module(const struct module *module)
{
	return module ? basename(module->path) : NULL;
}

static bool callers_fit(const struct sign *sign, const struct call *call)
{
	const struct stack *stack = call->stack;
	const uint64_t *frames = stack && stack->frame_count ? stack->frames : &call->site;
	size_t count = frames == &call->site
			       ? 1
			       : MIN(stack->frame_count,
				     sign->kind == &once_lock ? ONCE_CALLER_LIMIT : CALLER_LIMIT);
	for (size_t i = 0; i < count; i++)
		for (const struct place *place = symbols_of_frame(call->image, frames[i]); place;
		     place = place->inlined_into)
			if (fits(sign->caller, place->symbol ?: name_of_module(place->module)))
				return true;
	return false;
}

static const char *innermost_script(const struct call *call)
{
	for (size_t i = 0; call->stack && i < call->stack->frame_count; i++) {
		if (!is_script_frame(call->stack->frames[i]))
			continue;
		/* That of a Condition only takes its lock, for whoever called it. */
		const struct place *place = symbols_of_frame(call->image, call->stack->frames[i]);
		if (!fits("?(*.)__enter__", place->symbol))
			return place->source;
	}
	return NULL;
}

static const struct lock_kind *find_kind(const struct call *call)
{
	const char *module = name_of_module(places_module(call->image, call->site));
	for (const struct sign *sign = signs; sign < signs + COUNT_OF(signs); sign++)
		if (fits(sign->call, call->name) && fits(sign->module, module) &&
		    (!sign->script || fits(sign->script, innermost_script(call))) &&
		    (!sign->caller || callers_fit(sign, call)))
			return sign->kind;
	return &no_lock;
}

const struct lock_kind *lock_kind_of_wait(struct table *cache, const struct call *call)
{
	/* A stack may be recorded after its first use, and is judged again then. */
	const struct stack *stack = call->stack && call->stack->frame_count ? call->stack : NULL;
	uintptr_t key[] = {(uintptr_t)call->image, call->site, (uintptr_t)stack};
	void **kind = table_slot_bytes(cache, key, sizeof key);
	if (!*kind)
		*kind = (void *)find_kind(call);
	return *kind == &no_lock ? NULL : *kind;
}
