#include "preload/stacks/stacks.h"

#include "base/system.h"
#include "preload/base/environment.h"
#include "preload/base/loader.h"
#include "preload/base/process_state.h"
#include "preload/core/emit.h"
#include "preload/core/guard.h"
#include "preload/stacks/libunwind.h"
#include "preload/stacks/modules.h"

#include <signal.h>
#include <unwind.h>

enum { FRAME_LIMIT = 64, OWN_FRAMES = 8, TABLE_SIZE = 1 << 16, PROBE_LIMIT = 32 };

struct stack_table {
	_Atomic uint64_t ids[TABLE_SIZE];
};

struct walk {
	uint64_t frames[FRAME_LIMIT];
	size_t count;
	/* Frames are left out until the one that a signal interrupted. */
	bool awaits_signal;
	/* The walk stops at a frame in this range. */
	uintptr_t goal_start, goal_size;
	bool reached_goal;
	void *escape[5];
};

static __thread struct walk *current_walk;

/* A sanitizer that is linked into the program stands in for much of libc, ahead of us. */
static bool program_intercepts_calls(void)
{
	const struct link_map *program = loader_own_object()->dlfo_link_map;
	while (program->l_prev)
		program = program->l_prev;
	return loader_find_in(program, "strlen") && loader_find_in(program, "write");
}

struct stack_table *stacks_create(void)
{
	/* Every site is then an interceptor's, and only a stack leads to the user's line. */
	if (program_intercepts_calls() && !environment_get(setting_table[SETTING_STACKS].variable))
		settings.stack_threshold_ns = 1;
	return process_allocate(sizeof(struct stack_table));
}

static void add_frame(struct walk *walk, uintptr_t address)
{
	const struct dl_find_object *own = loader_own_object();
	bool is_own =
		address > (uintptr_t)own->dlfo_map_start && address <= (uintptr_t)own->dlfo_map_end;
	if (address && !is_own && walk->count < FRAME_LIMIT)
		walk->frames[walk->count++] = address;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *argument)
{
	struct walk *walk = argument;
	int interrupted = 0;
	uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
	walk->awaits_signal &= !interrupted;
	/* Readers step back from a return address; this makes that land on the instruction. */
	if (!walk->awaits_signal)
		add_frame(walk, address + !!interrupted);
	walk->reached_goal = address - 1 - walk->goal_start < walk->goal_size;
	return walk->count < FRAME_LIMIT && !walk->reached_goal ? _URC_NO_REASON
								: _URC_END_OF_STACK;
}

/* Where libgcc finds no table it reads the code at the address, which on a
 * coroutine's stack may be no address at all. The linker sends its look-ups
 * here, so that the walk can stop first. */
const void *__real__Unwind_Find_FDE(void *address, void *bases);
const void *__wrap__Unwind_Find_FDE(void *address, void *bases);
const void *__wrap__Unwind_Find_FDE(void *address, void *bases)
{
	const void *table = __real__Unwind_Find_FDE(address, bases);
#if defined(__x86_64__)
	if (!table && current_walk) {
		add_frame(current_walk, (uintptr_t)address + 1);
		__builtin_longjmp(current_walk->escape, 1);
	}
#endif
	return table;
}

static __attribute__((noinline)) void walk_with_libgcc(struct walk *walk)
{
	/* No escape for threads that share their storage; nor on aarch64, where
	 * signal frames have no table and are known by their code. */
	current_walk = this_thread.shared ? NULL : walk;
#if defined(__x86_64__)
	if (!__builtin_setjmp(walk->escape))
#endif
		_Unwind_Backtrace(visit_frame, walk);
	current_walk = NULL;
}

static void escape_from_fault(int number)
{
	(void)number;
#if defined(__x86_64__)
	if (current_walk)
		__builtin_longjmp(current_walk->escape, 1);
#endif
	/* Another thread's fault: it will come again. */
	system_nap(1000000);
}

/* A dying program's stack may be smashed, and a fault here would change its status. */
static void walk_warily(struct walk *walk)
{
#if defined(__x86_64__)
	int (*set_action)(int, const struct sigaction *, struct sigaction *) =
		loader_find_in_libc("sigaction", NULL);
	struct sigaction escape = {.sa_handler = escape_from_fault}, on_segv, on_bus;
	if (this_thread.shared)
		return;
	set_action(SIGSEGV, &escape, &on_segv);
	set_action(SIGBUS, &escape, &on_bus);
	guard_restore_signals(~(1ULL << (SIGSEGV - 1) | 1ULL << (SIGBUS - 1)));
	walk_with_libgcc(walk);
	guard_block_signals();
	set_action(SIGSEGV, &on_segv, NULL);
	set_action(SIGBUS, &on_bus, NULL);
#else
	(void)escape_from_fault;
	walk_with_libgcc(walk);
#endif
}

static void walk_with_libunwind(struct walk *walk)
{
	void *frames[FRAME_LIMIT + OWN_FRAMES];
	for (int i = 0, count = libunwind_walk(frames, FRAME_LIMIT + OWN_FRAMES); i < count; i++)
		add_frame(walk, (uintptr_t)frames[i]);
}

static uint64_t id_of(const struct walk *walk)
{
	uint64_t hash = modules_epoch();
	for (size_t i = 0; i < walk->count; i++) {
		hash = (hash ^ walk->frames[i]) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 32;
	}
	/* Seven bytes in a record; a million stacks collide once in 300 runs. */
	return hash >> 16 | 1ULL << 47;
}

/* The place that holds `id`, or the free one where it belongs; NULL if the table is full. */
static _Atomic uint64_t *place_of(uint64_t id)
{
	for (size_t i = 0; i < PROBE_LIMIT; i++) {
		_Atomic uint64_t *place = &process->stacks->ids[(id + i) % TABLE_SIZE];
		uint64_t held = *place;
		if (!held || held == id)
			return place;
	}
	return NULL;
}

uint64_t stacks_record(struct thread *thread, enum stack_start start)
{
	if (settings.stack_threshold_ns == STACKS_OFF)
		return 0;
	struct walk walk;
	walk.count = walk.goal_start = walk.goal_size = 0;
	walk.awaits_signal = start == STACK_FROM_SIGNAL;
	if (thread->libunwind_ready && start == STACK_FROM_CALLER && !this_thread.shared &&
	    !thread->destructor_rounds)
		walk_with_libunwind(&walk);
	if (start == STACK_FROM_SIGNAL)
		walk_warily(&walk);
	else if (!walk.count)
		walk_with_libgcc(&walk);
	if (!walk.count)
		return 0;

	uint64_t id = id_of(&walk), none = 0;
	_Atomic uint64_t *place = place_of(id);
	if (place && *place == id)
		return id;
	for (size_t i = 0; i < walk.count; i++)
		modules_note(thread, walk.frames[i]);
	struct field_list fields = {0};
	field_list_add(&fields, FIELD_STACK, (int64_t)id);
	field_list_add_text(&fields, FIELD_FRAMES, walk.frames, walk.count * sizeof *walk.frames);
	if (!emit_record(thread, RECORD_STACK, &fields, 0))
		return 0;
	/* Only now, so that no other thread uses the id before its record. */
	if (place)
		atomic_compare_exchange_strong(place, &none, id);
	return id;
}

static void record_caller(struct thread *thread, void *id)
{
	*(uint64_t *)id = stacks_record(thread, STACK_FROM_CALLER);
}

uint64_t stacks_record_caller(struct thread *thread)
{
	uint64_t id = 0;
	int state = libunwind_hold_cancellation(thread);
	guard_run(thread, record_caller, &id);
	libunwind_restore_cancellation(state);
	return id;
}

bool stacks_pass_through(uintptr_t start, size_t size)
{
	struct walk walk = {.goal_start = start, .goal_size = size};
	walk_with_libgcc(&walk);
	return walk.reached_goal;
}
