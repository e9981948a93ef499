/* Appending to a ring: no lock, no allocation, errno untouched.
 *
 * An append names the state that it was prepared for. It writes its bytes and
 * then publishes them with one store, or does nothing and returns false because
 * the state has changed; the caller then starts again, with a new clock. As a
 * restartable sequence this is atomic against signal handlers, even those that
 * append, fork or jump out. */
#pragma once

#include "base/hints.h"
#include "writer/format/mpi_event.h"
#include "writer/ring.h"

#include <sys/uio.h>

/* The owner's side of a ring, in its private memory. */
struct appender {
	/* A fork wipes this, which stops any append that the child was in. */
	struct ring *ring;
	/* The same, for the shortcuts that open a call. Another thread may clear it, which
	 * also stops one that has passed its other tests. */
	struct ring *quick_ring;
	/* See ring_limit(); 0 sends every append to the slow path. */
	uint64_t limit;
	/* Appends also stop here, so that the pages beyond are made ready at once. */
	uint64_t cold_head;
	/* For the shortcuts: the head plus this is its address, until the lap ends. */
	uintptr_t lap_base;
	bool has_sequences;
	/* Without sequences: a frame address of the append under way, or 0. */
	uintptr_t busy_frame;
};

struct append {
	struct ring *ring;
	uint64_t state, clock_ns;
	/* The open calls afterwards. If one more, its id is `opened_id`. */
	unsigned depth, waiting;
	uint16_t opened_id;
};

/* Sets the limit and the base. For the owner, with signals blocked. */
void append_allow(struct appender *appender);

/* Without sequences, a handler that interrupts an append cannot make its own.
 * Its caller asks this first, and counts what it drops. */
bool append_is_interrupted(struct appender *appender, const void *frame);

/* Only after a sequence was cut short, and not once a seccomp filter may forbid it. */
extern atomic_bool append_may_block_signals __attribute__((visibility("hidden")));

/* From the thread pointer to where the kernel looks for the running sequence. */
extern intptr_t append_slot_offset __attribute__((visibility("hidden")));

/* The caller has checked that the pieces fit below the limit. */
bool append_pieces(struct appender *appender, const struct append *append,
		   const struct iovec *pieces, size_t count);

#if defined(__x86_64__)
/* The abort handler lies inline so that unwinding from a signal finds its tables. */
#define SEQUENCE(body) \
	".pushsection .data.rel.ro.sequences, \"aw\"\n" \
	".balign 32\n" \
	"3: .long 0, 0\n" \
	".quad 1f, 2f - 1f, 4f\n" \
	".popsection\n" \
	"leaq 3b(%%rip), %%rax\n" \
	"movq %%rax, %%fs:(%[slot])\n" \
	"1: cmpq %[ring], %[held]\n" \
	"jne %l[changed]\n" \
	"cmpq %[state], (%[ring])\n" \
	"jne %l[changed]\n" body "movq %[next], (%[ring])\n" \
	"2: jmp 5f\n" \
	".byte 0x0f, 0xb9, 0x3d\n" \
	".long 0x53053053\n" \
	"4: jmp %l[changed]\n" \
	"5:\n"

#define SEQUENCE_OPERANDS(owner, member, target, seen, after) \
	[slot] "r"(append_slot_offset), [held] "m"((owner)->member), [ring] "r"(target), \
		[state] "r"(seen), [next] "r"(after), \
		[last] "i"(offsetof(struct ring, last_clock_ns))

/* The shortcuts write at rax. Found inside the sequence, it is that of the ring just compared. */
#define SHORTCUT(body) SEQUENCE("movq %[base], %%rax\naddq %[head], %%rax\n" body)
#define SHORTCUT_OPERANDS(owner, member, target, seen, after) \
	SEQUENCE_OPERANDS(owner, member, target, seen, after), [base] "m"((owner)->lap_base), \
		[head] "r"(state_head(seen))

enum { SHORT_LEAVE_SIZE = EVENT_HEADER_SIZE + sizeof(struct short_call) + MARK_EVENT_SIZE };

/* The two commonest appends, straight from registers. Both need sequences, and
 * serve a call that is the outermost and does not wait. */
ALWAYS_INLINE bool append_enter(struct appender *appender, struct ring *ring, uint64_t state,
				uint64_t clock_ns, uint64_t id)
{
	__asm__ goto(
		SHORTCUT("movl %[push], (%%rax)\n"
			 "movq %[clock], 4(%%rax)\n"
			 "movq %[id], 12(%%rax)\n"
			 "movl %[type], 20(%%rax)\n"
			 "movw %w[id], %c[ids](%[ring])\n"
			 "movq %[clock], %c[last](%[ring])\n")
		:
		: SHORTCUT_OPERANDS(appender, quick_ring, ring, state,
				    state_advanced(state, MARK_EVENT_SIZE) + 1),
		  [clock] "r"(clock_ns), [id] "r"(id), [push] "i"(EVENT_HEAD(EVENT_MARK_PUSH, 12)),
		  [type] "i"(MARK_TYPE_CALL), [ids] "i"(offsetof(struct ring, open_ids))
		: "rax", "cc", "memory"
		: changed);
	return true;
changed:
	return false;
}

ALWAYS_INLINE bool append_short_leave(struct appender *appender, struct ring *ring, uint64_t state,
				      uint64_t clock_ns, uint64_t id, struct short_call values)
{
	uint64_t size_and_result = values.size | (uint64_t)(uint32_t)values.result << 32;
	__asm__ goto(SHORTCUT("movl %[record], (%%rax)\n"
			      "movq %[clock], 4(%%rax)\n"
			      "movq %[first], 12(%%rax)\n"
			      "movq %[second], 20(%%rax)\n"
			      "movl %[pop], 28(%%rax)\n"
			      "movq %[clock], 32(%%rax)\n"
			      "movq %[id], 40(%%rax)\n"
			      "movl %[type], 48(%%rax)\n"
			      "movq %[clock], %c[last](%[ring])\n")
		     :
		     : SHORTCUT_OPERANDS(appender, ring, ring, state,
					 state_advanced(state, SHORT_LEAVE_SIZE) - 1),
		       [clock] "r"(clock_ns), [id] "r"(id), [first] "r"(values.site_and_fd),
		       [second] "r"(size_and_result), [record] "i"(EVENT_HEAD(EVENT_RECORD, 16)),
		       [pop] "i"(EVENT_HEAD(EVENT_MARK_POP, 12)), [type] "i"(MARK_TYPE_CALL)
		     : "rax", "cc", "memory"
		     : changed);
	return true;
changed:
	return false;
}

/* The same two for an outermost call of the MPI model (mpi_event.h). */
ALWAYS_INLINE bool append_mpi_enter(struct appender *appender, struct ring *ring, uint64_t state,
				    uint64_t clock_ns, uint64_t id)
{
	uint64_t head = state_head(state);
	__asm__ goto(SHORTCUT("movl %[event], (%%rax)\n"
			      "movq %[clock], 4(%%rax)\n"
			      "movw %w[id], 12(%%rax)\n"
			      "movw %w[id], %c[ids](%[ring])\n"
			      "movq %[clock], %c[last](%[ring])\n")
		     :
		     : SHORTCUT_OPERANDS(appender, quick_ring, ring, state,
					 state_of(head + MPI_EVENT_SIZE, 1, 1)),
		       [clock] "r"(clock_ns), [id] "r"(id),
		       [event] "r"(EVENT_HEAD(mpi_entry_mcv(id), sizeof(uint16_t))),
		       [ids] "i"(offsetof(struct ring, open_ids))
		     : "rax", "cc", "memory"
		     : changed);
	return true;
changed:
	return false;
}

ALWAYS_INLINE bool append_mpi_leave(struct appender *appender, struct ring *ring, uint64_t state,
				    uint64_t clock_ns, unsigned id, struct short_message values)
{
	uint64_t head = state_head(state),
		 bytes_and_tag = values.bytes | (uint64_t)values.tag << 32;
	__asm__ goto(SHORTCUT("movl %[event], (%%rax)\n"
			      "movq %[clock], 4(%%rax)\n"
			      "movq %[first], 12(%%rax)\n"
			      "movq %[second], 20(%%rax)\n"
			      "movq %[clock], %c[last](%[ring])\n")
		     :
		     : SHORTCUT_OPERANDS(appender, ring, ring, state,
					 state_of(head + MPI_SHORT_EXIT_SIZE, 0, 0)),
		       [clock] "r"(clock_ns), [first] "r"(values.site_and_peer),
		       [second] "r"(bytes_and_tag),
		       [event] "r"(EVENT_HEAD(mpi_exit_mcv(id), sizeof values))
		     : "rax", "cc", "memory"
		     : changed);
	return true;
changed:
	return false;
}
#endif
