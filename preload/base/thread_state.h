/* What the tracer knows of a thread. life/thread.h begins and ends it. */
#pragma once

#include "calls/rule.h"
#include "preload/base/call_values.h"
#include "writer/append.h"

enum {
	KNOWN_PAGE_COUNT = 256,
	READABLE_PAGE_COUNT = 256,
	FLIGHT_STACK_COUNT = 256,
	CHILD_PATH_SIZE = 1024,
	THREAD_NAME_SIZE = 17
};

enum thread_state {
	THREAD_FREE,
	/* Claimed by its creator, and not yet running. */
	THREAD_STARTING,
	THREAD_LIVE,
	/* It has ended, and its ring waits for the end of the process: flight mode
	 * writes nothing before, and a failed write gets a second try. */
	THREAD_STRANDED,
};

struct thread_mpi {
	/* The frame of the MPI call under way, or 0. */
	uintptr_t frame;
	/* The reads and writes inside that call are work, not polling. */
	bool shows_io;
	/* The last MPI call was a test or probe that found nothing. */
	bool is_polling;
	/* Of those left out since the last recorded MPI call. The time is also that of
	 * the functions which have no row. */
	int64_t polls, poll_ns;
	uint64_t poll_end_ns;
};

/* See cpus.h. */
struct thread_cpus {
	/* Its appends must ask cpus_catch_up() first; if urgent, even the quickest. */
	atomic_bool watched, urgent;
	bool has_begun, is_busy;
	/* It has left its CPU to others. */
	bool rests;
	/* The CPU whose claim another thread holds, and when to ask for it again. */
	int awaited;
	uint64_t retry_ns, patience_ns;
	struct perf_event_mmap_page *switches;
};

/* See samples.h. */
struct thread_samples {
	/* The kernel's id plus one, or 0. */
	atomic_int timer;
	/* The mapping of its hidden signal stack, which the next thread in this place reuses. */
	void *stack;
	/* Its time in user mode, as far as the timer has told; and a part that is in no record. */
	int64_t covered_ns, untold_ns;
};

/* See injection.h. */
struct thread_injection {
	/* The state of the call after which the process is to be killed, or 0. */
	uint64_t fatal_state;
	/* How deep its regions nest, and for each rule, the depth of the outermost that it selects.
	 */
	unsigned region_depth, entered_at[RULE_LIMIT];
};

/* In private memory that a fork wipes. Reused, and never unmapped. */
struct thread {
	struct appender appender;
	/* The shortest calls skip every other test while the head is below this. */
	uint64_t quick_limit;
	/* The tracer's own code is running: wrapped calls pass through. */
	bool guarded;
	/* The guarded section interrupted an append, and can make none. */
	bool muted;
	/* No destructor will tell of its end, so others look for it. */
	bool unattended;
	bool libunwind_ready;
	_Atomic int state;
	int tid, creator_tid;
	/* Excludes draining, dropping and sealing from each other. */
	atomic_int lock;
	unsigned ring_generation, destructor_rounds, stdio_calls;
	int drain_error;
	/* No file holds the ring, so what is not written is lost. */
	bool ring_is_private;
	/* Where that file has it, if its pages there are only reserved; else 0. */
	uint64_t ring_offset;
	/* See drain_copy_ring(). */
	struct ring *next_ring;
	uint64_t early_stacks_paid_ns;
	/* Of the window in which its stream began; see life/windows.h. */
	uint64_t window_serial;
	/* Not 0 if it began before the tracer could see it, as an image does. */
	uint64_t earlier_start_ns;
	/* Fatal signals that are pending, and that no thread takes. */
	uint64_t lingering_signals;
	void *routine, *argument;
	/* Known only while functions are traced. */
	size_t stack_size;
	/* Its pthread_t; 0 for a raw clone. */
	uintptr_t handle;
	/* LeakSanitizer has been told to look at `argument`. */
	bool argument_is_root;
	/* What an unwritten thread, whose place this one took, had recorded. */
	struct ring_loss inherited_loss;
	int64_t own_read_bytes, own_written_bytes;
	struct thread *next, *next_spare;
	struct thread_mpi mpi;
	struct thread_cpus cpus;
	struct thread_samples samples;
	struct thread_injection injection;

	/* Pages whose module is recorded, by their number; see modules.h. */
	uintptr_t known_pages[KNOWN_PAGE_COUNT];

	/* The vfork in progress, and what its child went on to run. */
	struct call vfork_call;
	char child_path[CHILD_PATH_SIZE];
	uint8_t child_obstacle;

	/* In flight mode, the stacks that it has recorded lately; see stacks.c. */
	_Atomic uint64_t flight_stacks[FLIGHT_STACK_COUNT];

	/* While this is set, guard_can_read() believes and adds to the pages, by their number. */
	bool recalls_pages;
	unsigned allocation_walks;
	uintptr_t readable_pages[READABLE_PAGE_COUNT];
};

/* Few words, because it is taken from every thread's stack. */
struct thread_local_state {
	/* NULL sends every call to thread_find(). */
	struct thread *thread;
	/* The thread, while a vfork child is borrowing this storage. */
	struct thread *lender;
	void *vfork_return;
	int tid;
	bool in_vfork, borrower_is_sandboxed, in_daemon, is_exiting, ended;
	/* Threads made by a raw clone share this storage, and are told apart by tid. */
	bool shared;
};

extern __thread struct thread_local_state this_thread __attribute__((visibility("hidden")));

typedef void guarded_work(struct thread *thread, void *argument);

/* Whether the tracer's own code is making this call. */
static inline bool thread_is_guarded(void)
{
	return this_thread.thread && this_thread.thread->guarded;
}
