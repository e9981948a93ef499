#include "writer/ledger.h"

#include "base/builder.h"
#include "base/files.h"
#include "base/system.h"
#include "writer/format/loom.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>

enum { TEXT_SIZE = 512, NAP_NS = 100000, NAP_LIMIT = 10000 };

static void release(int fd, int lock)
{
	file_close(fd);
	/* A child that another thread has just forked would keep the lock. */
	SYSTEM(flock, lock, LOCK_UN);
	file_close(lock);
}

/* The holder may be stopped, and must not stop the others with it. After one wait in
 * vain, a process waits no more until it has found the lock free. */
static void await_lock(int lock)
{
	static atomic_bool is_stuck;
	for (int naps = 0; SYSTEM(flock, lock, LOCK_EX | LOCK_NB) == -EWOULDBLOCK; naps++) {
		if (is_stuck || naps == NAP_LIMIT) {
			is_stuck = true;
			return;
		}
		system_nap(NAP_NS);
	}
	is_stuck = false;
}

bool ledger_open(struct ledger *ledger, int directory, bool is_process)
{
	*ledger = (struct ledger){.fd = -1};
	int fd = file_open(directory, is_process ? "../" ORIGIN_NAME : ORIGIN_NAME, O_RDWR);
	if (fd < 0)
		return false;
	/* A lock on the origin itself says that the trace is in use. */
	int lock = file_open(directory, is_process ? ".." : ".", O_RDONLY | O_DIRECTORY);
	await_lock(lock);
	char text[TEXT_SIZE] = "";
	long length = SYSTEM(pread64, fd, text, sizeof text - 1, 0);
	file_traffic.read_bytes += length > 0 ? length : 0;
	const char *field = text;
	while (*field && *field != '\n')
		field++;
	if (!*field++) {
		release(fd, lock);
		return false;
	}
	*ledger = (struct ledger){.fd = fd, .lock = lock, .offset = field - text};
	int64_t *numbers[] = {&ledger->borrowed, &ledger->announced, &ledger->events,
			      &ledger->calls,	 &ledger->threads,   &ledger->stream_pid,
			      &ledger->stream_ns};
	for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++, field += !!*field) {
		int64_t number = digits_read(&field);
		*numbers[i] = number > 0 ? number : 0;
	}
	return true;
}

void ledger_close(const struct ledger *ledger)
{
	if (ledger->fd < 0)
		return;
	char text[TEXT_SIZE];
	struct builder line = BUILDER_ON(text);
	builder_add(&line, "%D %D %D %D %D %D %D\n", ledger->borrowed, ledger->announced,
		    ledger->events, ledger->calls, ledger->threads, ledger->stream_pid,
		    ledger->stream_ns);
	file_write(ledger->fd, (uint64_t)ledger->offset, text, line.size);
	release(ledger->fd, ledger->lock);
}
