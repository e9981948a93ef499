/* Records: what ovnitrace says beyond ovni's own events. A record is the
 * payload of an OU] event, which the stock tools pass over.
 *
 * A jumbo payload is one byte of kind, then fields in any order, each at most
 * once: a tag, and either a zigzag LEB128 number or an LEB128 length and bytes.
 * Readers skip kinds and tags that they do not know.
 *
 * A plain payload of 16 bytes is a RECORD_CALL in short form. */
#pragma once

#include "writer/format/event.h"

#include <errno.h>

enum {
	/* Stored as ovnitrace.format in stream.json. */
	FORMAT_VERSION = 1,
	FIRST_TEXT_FIELD = 64,
	FIELD_LIMIT = 128,
	/* Longer texts are cut. */
	TEXT_LIMIT = 4096,
	NUMBER_FIELD_SIZE_LIMIT = 11,
};

enum field {
#define FIELD(tag, name, key, format) FIELD_##name = (tag),
#include "writer/format/fields.def"
#undef FIELD
};

enum record_kind {
	/* Pads the end of a ring's lap; or stands before OHx in a late stream, to
	 * bring it within the emulator's hour; or within a flush that drained nothing. */
	RECORD_NOTHING = 0,
	/* The values of the innermost open call, just before it closes. */
	RECORD_CALL = 1,
	/* An image starts: CAUSE (enum birth), PID, PARENT_PID, TID (of the forking
	 * thread), PATH, ARGUMENTS, CWD, LEVELS. Modules and stacks start afresh. */
	RECORD_IMAGE = 2,
	/* A thread starts: TID (of its creator, if known), THREAD, ROUTINE, NAME. */
	RECORD_THREAD = 3,
	/* The kernel's totals since the thread began, less the tracer's own I/O:
	 * NAME, CPU_NS and, unless it was short, READY_NS, READ_BYTES, WRITTEN_BYTES. */
	RECORD_USAGE = 4,
	/* Why the stream ends, before its open calls are closed: CAUSE (enum
	 * ending), STATUS; in the thread that took a fatal signal, SIGNAL and STACK; in the one
	 * that ended the process, the THREADS that its image had described by then. */
	RECORD_END = 5,
	/* A loaded object, before its first address is used: PATH, BUILD_ID, BIAS,
	 * ADDRESS, SIZE. It replaces earlier ones that it overlaps; with CAUSE
	 * MODULE_SEEN_FROM_OUTSIDE, not one that has the same BIAS. */
	RECORD_MODULE = 6,
	/* STACK and FRAMES, once in each image, or more often; CAUSE (enum stack_cut) unless
	 * they reach the thread's first function. */
	RECORD_STACK = 7,
	/* A listing of the descriptor table follows: CAUSE (enum listing). */
	RECORD_DESCRIPTORS = 8,
	/* One row of that listing: FD, and PATH as /proc shows it. At the start, a file has its
	 * OFFSET, or if it is appended to, O_APPEND as FLAGS and its SIZE. There too,
	 * a socket has DOMAIN, LOCAL_ADDRESS, SOCKET_ADDRESS and, if it listens, OPERATION. */
	RECORD_DESCRIPTOR = 9,
	/* EVENTS, CALLS and whole THREADS that were dropped, and ERRNO unless flight
	 * mode dropped them; it gives the SIZE of its ring. Several records add up. */
	RECORD_LOSS = 10,
	/* CAUSE (enum phase_change) and NAME. */
	RECORD_PHASE = 11,
	/* Something that this image cannot see: CAUSE (enum blindness), NAME, and perhaps the
	 * PATH that it concerns. */
	RECORD_BLIND_SPOT = 12,
	/* A part of the innermost open MPI call, beyond the one that its own fields describe:
	 * CAUSE (enum direction), PEER, TAG, COMMUNICATOR, BYTES, COUNT, REQUEST. */
	RECORD_MESSAGE = 16,
	/* The loader and the libraries' constructors run between two of these: CAUSE is
	 * PHASE_BEGIN, at the image's start, or PHASE_END. A forked child has none. */
	RECORD_LOADING = 20,
	/* Before a process's first RECORD_IMAGE, unless it is in the machine's own:
	 * PID_NAMESPACE; if its parent is in another, PARENT_NAMESPACE and perhaps OUTER_PID. */
	RECORD_PID_NAMESPACE = 21,
	/* FD has come from another process: PATH as /proc shows it, OPEN_FLAGS, LINKS, DOMAIN. */
	RECORD_RECEIVED = 22,
	/* The loader has read the library at PATH, at some time before. NAME is the name that it
	 * was asked for by, if that leads through a symbolic link. */
	RECORD_LIBRARY = 23,
	/* `run --audit` has put this thread's system calls into the stream, up to its next
	 * RECORD_END. CAUSE is an enum audit_part; NAME tells the thread and image from all others.
	 */
	RECORD_AUDIT = 26,
	/* The thread was running in STACK, which stands for USER_NS of its time in user mode.
	 * SITE, if present, is the instruction plus one, and replaces the first frame, which is
	 * then only its function's start. CPU_NS is as in RECORD_USAGE, so it has the kernel's
	 * time too. CAUSE has SAMPLE_IN_* bits. It may lie inside a call. */
	RECORD_SAMPLE = 30,
	/* From here on, the image takes a sample for each USER_NS that a thread computes. Or
	 * it takes none, though they were asked for, and NAME says why, as a clause after
	 * "because"; with TID, only that thread takes none. */
	RECORD_SAMPLING = 31,
	/* Before the first stack that has one of its frames (script_frame.h): ADDRESS, which is
	 * its id, NAME and PATH. */
	RECORD_SCRIPT_FUNCTION = 34,
	/* The image runs an interpreter whose frames cannot be read: NAME. */
	RECORD_UNKNOWN_INTERPRETER = 35,
	/* A rule of OVNITRACE_INJECT, as the first image of its tree starts: NAME. */
	RECORD_RULE = 36,
	/* More values of the innermost open call, as it starts: PLACE, the rules that INJECTED
	 * something, STACK, and before a kill its PATH and TO_PATH. */
	RECORD_INJECTION = 37,
	/* About OVNITRACE_FUNCTIONS: CAUSE (enum function_note) and NAME. */
	RECORD_FUNCTION = 47,
	/* The image's PEAK_BYTES of resident memory; the COUNT of the process's page faults, of
	 * which EVENTS were major. CAUSE is MEMORY_SO_FAR, or absent as the image ends. */
	RECORD_MEMORY = 48,
	/* The image's heap has BYTES now, and has had PEAK_BYTES, or SIZE without its mappings.
	 * HOLDINGS has the stacks that changed. Another held at this peak what it holds now,
	 * unless it was listed with the same PEAK_BYTES. */
	RECORD_HEAP = 49,
	/* About OVNITRACE_HEAP: CAUSE (enum heap_note). */
	RECORD_HEAP_NOTE = 50,
	/* `run --timeout` stopped the thread after TIMEOUT_NS, to kill it: perhaps in STACK. If it
	 * was blocked on a lock of libc's: ADDRESS, SHARED, and HOLDER or the holder's THREAD.
	 * RECORD_END has these four too, after a fatal signal and in a running process. */
	RECORD_TIMEOUT = 42,
	/* One more value of the innermost open call, under OVNITRACE_DATA: DATA. */
	RECORD_DATA = 52,
	/* Before the end that it causes: SIGNAL came from another process, with its PID and perhaps
	 * its NAME; or, without PID, from the kernel. */
	RECORD_SENDER = 53,
	/* dlerror() has given the text NAME. */
	RECORD_LOADER_ERROR = 54,
	/* The process was started paused, and this is its window number COUNT. A thread that is
	 * older than the window has the CPU_NS and READY_NS that it had used before. */
	RECORD_WINDOW = 56,
};

/* The ERRNO of a loss for which the file system had room, but only in its reserve. */
enum { ERROR_RESERVE = ENOBUFS };
#define RESERVE_EXPLANATION "No space left on device but its reserve (OVNITRACE_RESERVE)"

/* Likewise, where the trace had reached its greatest size. */
enum { ERROR_QUOTA = EMSGSIZE };
#define QUOTA_EXPLANATION "The trace has reached its size limit (--max-size)"

static inline bool error_is_refusal(int error)
{
	return error == ERROR_RESERVE || error == ERROR_QUOTA;
}

enum stack_cut {
	/* It has only the innermost STACK_FRAME_LIMIT frames. */
	STACK_TOO_DEEP = 1,
	/* The caller of its last frame could not be found. */
	STACK_BROKEN = 2,
};

enum { STACK_FRAME_LIMIT = TEXT_LIMIT / sizeof(uint64_t) };

/* The time was the tracer's own. STACK is that of the program's call, and has no SITE. */
enum { SAMPLE_IN_TRACER = 1 };
/* Another bit: the thread was in an MPI call, though that may have no record. */
enum { SAMPLE_IN_MPI = 2 };

/* The ERRNO of the loss of a whole process: its trace was deleted under it; it was the command
 * of `run`, and could not be traced. */
enum { ERROR_DELETED = EIDRM, ERROR_UNTRACEABLE = ENOEXEC };
/* The RESULT of an OpenMP wait that its thread left to run a task. */
enum { OMP_LEFT_FOR_TASK = 1 };

enum { MODULE_SEEN_FROM_OUTSIDE = 1 };

/* NAME is the function or runtime that causes it. */
enum blindness {
	/* NAME says what, in words. */
	BLIND_ANYTHING = 0,
	BLIND_DIRECT_CALLS = 1,
	/* Some code reaches libc's functions and not ours. */
	BLIND_UNWRAPPED = 2,
	BLIND_IO_URING = 3,
	BLIND_MAPPING = 4,
	/* What a function does inside libc. The last two are of the tree at PATH. */
	BLIND_CHANGES = 5,
	BLIND_WRITES = 6,
	BLIND_NETWORK = 7,
	BLIND_LIBC_READS = 8,
	BLIND_LIBC_WALKS = 9,
	/* A vfork child has changed something before its exec. */
	BLIND_BORROWER = 10,
	/* The threads no longer share their descriptors. */
	BLIND_DESCRIPTORS = 11,
	/* These follow from calls, and need no record. */
	BLIND_ASYNCHRONOUS = 12,
	BLIND_HARD_LINK = 13,
	BLIND_NAME = 14,
	/* An MPI whose ABI we do not know. It has a record. */
	BLIND_MPI = 15,
	/* dlsym has found NAME, which starts MPI. It has a record. */
	BLIND_MPI_POINTERS = 16,
	BLINDNESS_COUNT
};

/* Readers take it that any program reads these, so no record says so. */
#define SYSTEM_MESSAGES "/usr/share/locale"

/* Only the first two have BYTES. */
enum direction {
	DIRECTION_SENT = 1,
	DIRECTION_RECEIVED = 2,
	/* REQUEST has ended, and brought no message. */
	DIRECTION_COMPLETED = 3,
	/* REQUEST asks for a message. */
	DIRECTION_POSTED = 4,
	/* A collective of COUNT members. A persistent one is told from others by its TAG. */
	DIRECTION_JOINED = 5,
	/* An epoch of a window: PEER may go on, or has let this rank go on. TAG is an enum epoch.
	 */
	DIRECTION_NOTIFIED = 6,
	DIRECTION_AWAITED = 7,
	DIRECTION_LIMIT
};

enum epoch { EPOCH_EXPOSED = 0, EPOCH_COMPLETE = 1 };

enum function_note {
	/* Before the image's first call of it: the symbol of the function whose number is SIZE. */
	FUNCTION_NAMED = 1,
	/* A word of the list, as an image starts; and once it has matched an import. */
	FUNCTION_WANTED = 2,
	FUNCTION_FOUND = 3,
	/* A symbol that is not traced, or a module whose calls are not; OBSTACLE says why. */
	FUNCTION_REFUSED = 4,
	FUNCTION_MODULE_REFUSED = 5,
	/* A module takes this function's address, so it may also call it unseen. */
	FUNCTION_POINTED_TO = 6,
	/* Some of its calls have OUTCOME_LOST: they could not pass through the tracer. */
	FUNCTION_UNTIMED = 7,
};

enum { MEMORY_SO_FAR = 1 };

enum heap_note {
	/* How the image counts. */
	HEAP_NOTE_SAMPLED = 1,
	HEAP_NOTE_EXACT = 2,
	/* SIZE bytes were refused to STACK. */
	HEAP_NOTE_REFUSED = 3,
	/* The program defines malloc itself, so only that allocator's mappings are seen. */
	HEAP_NOTE_OWN_ALLOCATOR = 4,
	/* The tracer ran out of memory, or could not hook a module. */
	HEAP_NOTE_INCOMPLETE = 5,
};

enum outcome {
	OUTCOME_RETURNED = 0,
	/* Left by cancellation, an exception or a long jump. */
	OUTCOME_ABANDONED = 1,
	/* The stream ended inside it; a successful exec ends so too. */
	OUTCOME_UNFINISHED = 2,
	/* Its end lies in a gap. */
	OUTCOME_LOST = 3,
};

enum birth {
	/* Loaded in a process that was not traced before: the first, or a spawned one. */
	BIRTH_START = 1,
	BIRTH_FORK = 2,
	BIRTH_EXEC = 3,
	/* It was running before its window opened. */
	BIRTH_RESUME = 4,
};

enum ending {
	/* The thread alone ended. Every other ending is that of the whole image. */
	ENDING_THREAD = 1,
	ENDING_EXIT = 2,
	ENDING_SIGNAL = 3,
	ENDING_EXEC = 4,
	/* Found dead and sealed from outside; STATUS only if the sealer reaped it. */
	ENDING_KILLED = 5,
	/* Not over: this is a view or snapshot of a running process, or a window's end. */
	ENDING_RUNNING = 6,
};

enum audit_part {
	/* The library recorded the thread too. */
	AUDIT_ADDS = 1,
	AUDIT_ALONE = 2,
};

enum listing { LISTING_AT_START = 1, LISTING_AT_EXIT = 2 };

enum phase_change {
	/* A phase of the whole trace, which lasts until the next such mark. */
	PHASE_MARK = 1,
	/* A region of one thread; regions nest. */
	PHASE_BEGIN = 2,
	PHASE_END = 3,
	/* The process records no calls between these two. */
	PHASE_PAUSE = 4,
	PHASE_RESUME = 5,
};

/* A call that returned and has no fields but these. */
struct short_call {
	/* SITE in the low 48 bits; FD, signed, in the high 16. */
	uint64_t site_and_fd;
	/* SIZE, or SHORT_CALL_NO_SIZE. */
	uint32_t size;
	/* RESULT; if negative, RESULT is -1 and ERRNO is this negated. */
	int32_t result;
};

#define SHORT_CALL_NO_SIZE UINT32_MAX

/* A call that moved all of SIZE bytes at an OFFSET uses `size` and `result` as one
 * word: SIZE lowest, then OFFSET, then two bits that no RESULT or ERRNO has. */
enum { TRANSFER_SIZE_BITS = 22, TRANSFER_OFFSET_BITS = 40, TRANSFER_MARK = 2 };

/* Returns false if the values do not fit. */
static inline bool short_call_put_transfer(struct short_call *call, uint64_t size, uint64_t offset)
{
	uint64_t packed = (uint64_t)TRANSFER_MARK << 62 | offset << TRANSFER_SIZE_BITS | size;
	call->size = (uint32_t)packed;
	call->result = (int32_t)(packed >> 32);
	return !(size >> TRANSFER_SIZE_BITS | offset >> TRANSFER_OFFSET_BITS);
}

/* Returns false if the call is no such transfer. */
static inline bool short_call_get_transfer(const struct short_call *call, int64_t *size,
					   int64_t *offset)
{
	uint64_t packed = call->size | (uint64_t)(uint32_t)call->result << 32;
	*size = (int64_t)(packed & ((1ULL << TRANSFER_SIZE_BITS) - 1));
	*offset = (int64_t)(packed << 2 >> (2 + TRANSFER_SIZE_BITS));
	return packed >> 62 == TRANSFER_MARK;
}

static inline uint8_t *varint_put(uint8_t *to, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*to++ = (uint8_t)(value | 0x80);
	*to++ = (uint8_t)value;
	return to;
}

static inline uint8_t *record_put_number(uint8_t *to, enum field field, int64_t value)
{
	*to++ = (uint8_t)field;
	return varint_put(to, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

/* The caller writes the `size` bytes that follow. */
static inline uint8_t *record_put_text_header(uint8_t *to, enum field field, size_t size)
{
	*to++ = (uint8_t)field;
	return varint_put(to, size);
}

static inline uint8_t *record_put_text(uint8_t *to, enum field field, const void *text, size_t size)
{
	to = record_put_text_header(to, field, size);
	memcpy(to, text, size);
	return to + size;
}

/* Starts a record's event at `event`, and returns where its fields go. */
static inline uint8_t *record_begin(uint8_t *event, enum record_kind kind)
{
	event[JUMBO_HEADER_SIZE] = (uint8_t)kind;
	return event + JUMBO_HEADER_SIZE + 1;
}

/* Completes the event whose fields stop at `end`, and returns `end`. */
static inline uint8_t *record_finish(uint8_t *event, uint8_t *end, uint64_t clock_ns)
{
	event_put_jumbo_header(event, EVENT_RECORD, clock_ns,
			       (uint32_t)(end - event - JUMBO_HEADER_SIZE));
	return end;
}
