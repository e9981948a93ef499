#include "cli/analysis/classify.h"
#include "cli/analysis/pass.h"
#include "cli/base/memory.h"

/* A transfer or a file lock that takes this long has blocked. */
#define BLOCKED_TRANSFER_NS MICROSECONDS(100)
#define BLOCKED_FILE_LOCK_NS MILLISECONDS(1)

/* How far up its stack the owner of a futex may be. */
enum { CALLER_FRAMES = 4 };

enum activity expected_activity(int id)
{
	switch (call_table[id].effect) {
	case EFFECT_LOCK:
	case EFFECT_READ_LOCK:
	case EFFECT_FILE_LOCK:
		return ACTIVITY_LOCK;
	case EFFECT_WAIT:
	case EFFECT_JOIN:
	case EFFECT_POLL:
	case EFFECT_ACCEPT:
	case EFFECT_WAIT_CHILD:
	case EFFECT_SEND:
	case EFFECT_RECEIVE:
	case EFFECT_COLLECTIVE:
		return ACTIVITY_WAIT;
	case EFFECT_SLEEP:
		return ACTIVITY_SLEEP;
	case EFFECT_SPAWN:
		return call_is(id, TRAIT_AWAITS_OWN_CHILD) ? ACTIVITY_WAIT : ACTIVITY_OTHER;
	default:
		break;
	}
	int group = call_table[id].group;
	return group == GROUP_IO || group == GROUP_FILE || group == GROUP_NET ? ACTIVITY_IO
									      : ACTIVITY_OTHER;
}

static bool names_a_lock(const struct image *image, uint64_t address)
{
	/* Rust's Mutex and RwLock, parking_lot's, and Abseil's. */
	static const char *const marks[] = {"::lock_contended", "::read_contended",
					    "::write_contended", "::lock_slow", "Mutex::LockSlow"};
	for (const struct place *place = symbols_of_frame(image, address); place;
	     place = place->inlined_into)
		for (size_t i = 0; place->symbol && i < COUNT_OF(marks); i++)
			if (strstr(place->symbol, marks[i]))
				return true;
	return false;
}

/* A futex may be a lock or a condition. Only its caller's name tells. */
static bool futex_is_lock(struct table *futex_sites, const struct call *call)
{
	static char yes, no;
	uintptr_t key[] = {(uintptr_t)call->image, call->site, (uintptr_t)call->stack};
	void **verdict = table_slot_bytes(futex_sites, key, sizeof key);
	if (!*verdict) {
		bool is_lock = names_a_lock(call->image, call->site);
		for (size_t i = 0; call->stack && i < call->stack->frame_count && i < CALLER_FRAMES;
		     i++)
			is_lock = is_lock || names_a_lock(call->image, call->stack->frames[i]);
		*verdict = is_lock ? &yes : &no;
	}
	return *verdict == &yes;
}

static bool has_other_end(const struct file *file)
{
	return file && (file->kind != FILE_PATH || strncmp(file->name, "/dev/pts/", 9) == 0 ||
			strncmp(file->name, "/dev/tty", 8) == 0);
}

/* A large write is slow without blocking: it gets a nanosecond for each byte. */
static bool waited_for_other_end(const struct call *call)
{
	int64_t copying_ns = call->effect == EFFECT_READ ? 0 : (int64_t)call->bytes;
	return call->self_ns - copying_ns >= BLOCKED_TRANSFER_NS &&
	       (has_other_end(call->file) || has_other_end(call->to_file));
}

enum activity actual_activity(struct table *futex_sites, const struct call *call,
			      enum activity expected)
{
	switch (call->effect) {
	case EFFECT_LOCK:
	case EFFECT_READ_LOCK:
		return call->waited ? ACTIVITY_LOCK : ACTIVITY_OTHER;
	case EFFECT_FILE_LOCK:
		return call->self_ns >= BLOCKED_FILE_LOCK_NS ? ACTIVITY_LOCK : ACTIVITY_IO;
	case EFFECT_READ:
	case EFFECT_WRITE:
	case EFFECT_COPY:
		return waited_for_other_end(call) ? ACTIVITY_WAIT : expected;
	case EFFECT_WAIT:
		return call_is(call->id, TRAIT_MAY_BE_LOCK) && futex_is_lock(futex_sites, call)
			       ? ACTIVITY_LOCK
			       : ACTIVITY_WAIT;
	default:
		return expected;
	}
}

enum activity activity_of(struct table *futex_sites, const struct call *call)
{
	return actual_activity(futex_sites, call, expected_activity(call->id));
}
