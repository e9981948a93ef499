#include "writer/append.h"

#include "base/signal_stack.h"

#include <sys/param.h>

atomic_bool append_may_block_signals = true;
intptr_t append_slot_offset;

/* What the last store of an append writes, and the stores just before it. */
struct publication {
	uint64_t next_state, clock_ns;
	uint16_t *id_slot, id;
};

#if defined(__x86_64__)
static bool copy_in_sequence(struct appender *appender, const struct append *append, uint8_t *to,
			     const struct iovec *piece, const struct publication *publication)
{
	/* By words from the end, the last overlapping: rep movsb takes longer to start
	 * than most events take. */
	__asm__ goto(SEQUENCE("movq (%[piece]), %%rsi\n"
			      "movq 8(%[piece]), %%rcx\n"
			      "jmp 7f\n"
			      "6: movq (%%rsi,%%rcx), %%rax\n"
			      "movq %%rax, (%[to],%%rcx)\n"
			      "7: subq $8, %%rcx\n"
			      "jge 6b\n"
			      "addq $8, %%rcx\n"
			      "cmpq $8, 8(%[piece])\n"
			      "jb 9f\n"
			      "movq (%%rsi), %%rax\n"
			      "movq %%rax, (%[to])\n"
			      "jmp 10f\n"
			      "8: movb (%%rsi,%%rcx), %%al\n"
			      "movb %%al, (%[to],%%rcx)\n"
			      "9: subq $1, %%rcx\n"
			      "jge 8b\n"
			      "10: movq 16(%[last_stores]), %%rsi\n"
			      "movzwl 24(%[last_stores]), %%eax\n"
			      "movw %%ax, (%%rsi)\n"
			      "movq 8(%[last_stores]), %%rax\n"
			      "movq %%rax, %c[last](%[ring])\n")
		     :
		     : SEQUENCE_OPERANDS(appender, ring, append->ring, append->state,
					 publication->next_state),
		       [to] "r"(to), [piece] "r"(piece), [last_stores] "r"(publication)
		     : "rax", "rcx", "rsi", "cc", "memory"
		     : changed);
	return true;
changed:
	return false;
}
#endif

void append_allow(struct appender *appender)
{
	uint64_t head = state_head(appender->ring->state);
	appender->lap_base = (uintptr_t)ring_at(appender->ring, head) - head;
	appender->limit = MIN(ring_limit(appender->ring), appender->cold_head);
}

bool append_is_interrupted(struct appender *appender, const void *frame)
{
	uintptr_t busy = appender->busy_frame;
	if (!busy)
		return false;
	if ((uintptr_t)frame < busy)
		return true;
	/* A higher frame means that a handler jumped out of that append, unless
	 * this is the handler, on a stack of its own. */
	if (signal_stack_is_apart_from(busy))
		return true;
	appender->busy_frame = 0;
	return false;
}

ALWAYS_INLINE bool copy_while_busy(struct appender *appender, const struct append *append,
				   const struct iovec *pieces, size_t count,
				   const struct publication *publication)
{
	struct ring *ring = append->ring;
	appender->busy_frame = (uintptr_t)__builtin_frame_address(0);
	atomic_signal_fence(memory_order_seq_cst);
	bool unchanged = appender->ring == ring &&
			 atomic_load_explicit(&ring->state, memory_order_relaxed) == append->state;
	if (unchanged) {
		uint8_t *to = ring_at(ring, state_head(append->state));
		for (size_t i = 0; i < count; to += pieces[i++].iov_len)
			memcpy(to, pieces[i].iov_base, pieces[i].iov_len);
		*publication->id_slot = publication->id;
		ring->last_clock_ns = publication->clock_ns;
		/* Release, paired with the sealer's load: whoever sees the new head
		 * sees the whole event, so a kill here cannot leave half of one. */
		atomic_store_explicit(&ring->state, publication->next_state, memory_order_release);
	}
	atomic_signal_fence(memory_order_seq_cst);
	appender->busy_frame = 0;
	return unchanged;
}

#if defined(__x86_64__)
/* The way out of a sequence that the kernel has cut short. A debugger that steps
 * through one would otherwise restart it for ever. */
static __attribute__((noinline, cold)) bool
copy_after_abort(struct appender *appender, const struct append *append, const struct iovec *pieces,
		 size_t count, const struct publication *publication)
{
	if (appender->ring != append->ring || append->ring->state != append->state ||
	    !append_may_block_signals)
		return false;
	uint64_t all = UINT64_MAX, mask = 0;
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &all, &mask, KERNEL_SIGSET_SIZE);
	bool is_done = copy_while_busy(appender, append, pieces, count, publication);
	SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, NULL, KERNEL_SIGSET_SIZE);
	return is_done;
}
#endif

bool append_pieces(struct appender *appender, const struct append *append,
		   const struct iovec *pieces, size_t count)
{
	uint64_t head = state_head(append->state), next_head = head;
	for (size_t i = 0; i < count; i++)
		next_head += pieces[i].iov_len;
	uint16_t unused_id;
	bool opens = append->depth > state_depth(append->state);
	struct publication publication = {
		.next_state = state_of(next_head, append->waiting, append->depth),
		.clock_ns = append->clock_ns,
		.id_slot = opens ? &append->ring->open_ids[append->depth - 1] : &unused_id,
		.id = append->opened_id,
	};
#if defined(__x86_64__)
	if (appender->has_sequences) {
		struct publication nothing_yet = publication;
		nothing_yet.next_state = append->state;
		uint8_t *to = ring_at(append->ring, head);
		for (size_t i = 0; i < count; to += pieces[i++].iov_len)
			if (!copy_in_sequence(appender, append, to, &pieces[i],
					      i + 1 < count ? &nothing_yet : &publication))
				return copy_after_abort(appender, append, pieces, count,
							&publication);
		return true;
	}
#endif
	return copy_while_busy(appender, append, pieces, count, &publication);
}
