/* A program that uses libovni is our guest: its events go into our streams, and its
 * metadata into our notes (writer/notes.h). wrappers/libovni*.c stand in for the
 * library. Like libovni, none of this may be called from a signal handler. */
#pragma once

#include "base/json_text.h"
#include "preload/base/thread_state.h"
#include "writer/stream.h"

/* Well within the smallest ring. */
enum { GUEST_PIECE_LIMIT = RING_CAPACITY_LEAST / 4 };
enum { MARK_TYPE_COUNT = 100 };

/* One thread's side, from ovni_thread_init() to ovni_thread_free(). */
struct guest {
	/* The metadata that libovni would hold, for the program to read back. */
	struct json_text attributes;
	struct lent_string *strings;
	bool mark_types[MARK_TYPE_COUNT];
	/* Those required for an old libovni, one bit each. */
	unsigned required_models;
	/* The last that ovni_clock_now() gave. */
	uint64_t clock_ns;
	/* Of a KCO that waits for its KCI, or 0. */
	uint64_t out_ns;
	/* An unordered region is held back, so that nothing of ours can lie inside it. */
	bool in_region;
	uint64_t region_ns, latest_ns;
	size_t held_size;
	uint8_t held[GUEST_PIECE_LIMIT];
};

/* Gives the process the program's names; `loom` must last. False if it is not being traced. */
bool guest_admit(int app_id, const char *loom, int pid);

/* The emulator refuses a loom without CPUs, so a process that may yet die with none waits
 * in a loom of its own. This moves it to the program's, at its first CPU (an element of
 * ovni.loom_cpus) or else event. Returns false, noting nothing, if it is there already. */
bool guest_enter_loom(const char *first_cpu);

/* Erases every move that the process has recorded, and makes no more. The caller
 * holds every thread's lock. */
void guest_withdraw_moves(const struct stream_home *home);

/* Records an edit of the metadata: the caller's, or with `for_all` every thread's. */
void guest_note(bool for_all, enum json_edit edit, const char *path, const char *value);

/* The calling thread, if it is traced and its process was admitted; a forked child is not. */
struct thread *guest_thread(void);

/* The program requires `model`: from now on those events are its own to write. */
void guest_yield_model(const char *model);

/* `event` has `size` bytes; a jumbo's data follows in `data`. */
void guest_emit(struct guest *guest, const uint8_t *event, size_t size, struct iovec data);

/* Writes what is held back. */
void guest_flush(struct guest *guest);

/* Whether a call of ours may change the thread's state, or use the MPI model. */
bool guest_allows_wait(const struct thread *thread, unsigned id);

/* A libovni that we cannot stand in for has tried to make `path`. If that is our
 * process's directory, we move out of its way, and return true. */
bool guest_make_way(const char *path);

/* Type 90 is ours, so the program's own becomes this one. */
static inline int32_t guest_mark_type(int32_t type)
{
	return type == MARK_TYPE_CALL ? 99 : type;
}
