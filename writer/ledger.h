/* What the processes of a loom share about a shortage of room. It is the second line of
 * the loom's origin file, where it needs no new block. Needs nothing of libc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ledger {
	int fd, lock;
	long offset;
	/* Bytes written since the file system came down to its reserve. */
	int64_t borrowed;
	/* 1 once the user has been told. */
	int64_t announced;
	/* What processes recorded that got no stream, and the stream that counts it (0: none). */
	int64_t events, calls, threads, stream_pid, stream_ns;
};

/* `directory` is the loom's, or if `is_process` that of one of its processes. The
 * others wait, for a second at most, until ledger_close(). False if it is out of reach. */
bool ledger_open(struct ledger *ledger, int directory, bool is_process);

/* Stores the numbers. Does nothing after a failed ledger_open(). */
void ledger_close(const struct ledger *ledger);
