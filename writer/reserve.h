/* The room that a trace leaves on a file system, for the program and everyone else.
 *
 * Above the reserve lies a margin, and above that the trace writes freely. Further down
 * it may still take as much as the margin holds, all its processes together (ledger.h).
 * So a trace that has used up the room keeps its last events too, and a small trace
 * stays whole when it is the program that fills the disk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* As the user gives it; see settings.h. */
struct reserve_setting {
	enum { RESERVE_AUTOMATIC, RESERVE_BYTES, RESERVE_PERCENT } kind;
	int64_t amount;
};

/* Of a file system. Each is ROOM_UNLIMITED where it names no limit. */
struct room {
	int64_t size, free_bytes, free_files;
};

#define ROOM_UNLIMITED (INT64_C(1) << 60)

struct room room_measure(int fd);

/* All zeros: none. */
struct reserve {
	int64_t bytes, margin, files;
};

/* For the trace's own file system, which had `first` when the trace began. */
struct reserve reserve_for_trace(const struct reserve_setting *setting, const struct room *first);

/* Bytes that may be written freely beside `fd`; negative once the margin is reached. */
int64_t reserve_spare(const struct reserve *reserve, int fd);

/* The same in OVNI_TMPDIR and /dev/shm, which a trace can do without. Events stop
 * earlier than rings, which have nowhere else to go. */
int64_t reserve_spare_in_scratch(const struct reserve_setting *setting, int fd, bool is_for_ring);

enum reserve_use {
	/* May take half of the margin only. */
	USE_LAP,
	USE_ENDING,
	/* Here `directory` is the loom's; otherwise it is the process's. */
	USE_PROCESS,
};

/* Returns whether the margin still had `size` bytes, which are then taken. */
bool reserve_borrow(const struct reserve *reserve, int directory, uint64_t size,
		    enum reserve_use use);

/* Whether `size` bytes are spare, or could be borrowed. */
bool reserve_admits(const struct reserve *reserve, int directory, uint64_t size,
		    enum reserve_use use);
