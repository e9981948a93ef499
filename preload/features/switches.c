#include "preload/features/switches.h"

#include "base/files.h"
#include "base/system.h"
#include "preload/base/environment.h"
#include "preload/base/process_state.h"
#include "preload/base/warning.h"
#include "preload/core/emit.h"
#include "preload/core/home.h"
#include "writer/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

/* Room for a thousand switches between two events. It counts as locked memory. */
enum { BUFFER_LEAST = 32 << 10 };

static size_t mapping_size(void)
{
	size_t page = getauxval(AT_PAGESZ);
	return page + (page > BUFFER_LEAST ? page : BUFFER_LEAST);
}

/* The mapping keeps the event alive, so no descriptor stays open. */
static long open_buffer(void)
{
	struct perf_event_attr wanted = {
		.size = sizeof wanted,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.context_switch = true,
		.exclude_kernel = true,
		.exclude_hv = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
	};
	long fd = SYSTEM(perf_event_open, &wanted, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd < 0)
		return fd;
	long buffer = SYSTEM(mmap, NULL, mapping_size(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	file_close((int)fd);
	return buffer == -EPERM ? -ENOMEM : buffer;
}

/* Once for all the processes of the loom. */
static void explain(int directory, int error)
{
	if (SYSTEM(mknodat, directory, "../no-switches", S_IFREG | S_IRUSR | S_IWUSR) == -EEXIST)
		return;
	if (error == ENOMEM)
		warning_print("OVNITRACE_SWITCHES: the limit on locked memory is used up (see "
			      "'ulimit -l'); some threads are traced without context switches");
	else if (error == EACCES || error == EPERM)
		warning_print("OVNITRACE_SWITCHES: perf_event_open is not allowed (it needs "
			      "kernel.perf_event_paranoid at 2 or less, and no seccomp filter "
			      "against it); tracing goes on without context switches");
	else
		warning_print("OVNITRACE_SWITCHES: perf_event_open is not available; tracing goes "
			      "on without context switches");
}

void switches_begin(struct thread *thread)
{
	struct stream_home home;
	if (!settings.records_switches || home_open(&home) < 0)
		return;
	long buffer = open_buffer();
	if (buffer < 0) {
		explain(home.directory, (int)-buffer);
	} else {
		thread->cpus.switches = (struct perf_event_mmap_page *)buffer;
		thread->cpus.watched = thread->cpus.urgent = true;
		if (process->cpus.has_noted_switches ||
		    notes_add(home.directory, NOTE_FOR_ALL, JSON_SET, "ovni.require.kernel",
			      "\"1.0.0\"") == 0)
			process->cpus.has_noted_switches = true;
		else
			switches_end(thread);
	}
	home_close(&home);
}

void switches_end(struct thread *thread)
{
	if (thread->cpus.switches)
		SYSTEM(munmap, thread->cpus.switches, mapping_size());
	thread->cpus.switches = NULL;
}

/* Reports are whole words, but may wrap around the end of the buffer. */
static uint64_t word_at(const struct perf_event_mmap_page *buffer, uint64_t position)
{
	return load_u64((const char *)buffer + buffer->data_offset +
			(position & (buffer->data_size - 1)));
}

struct report {
	struct perf_event_header header;
	uint64_t clock_ns;
};

/* False if none is left. */
static bool read_report(const struct perf_event_mmap_page *buffer, struct report *report)
{
	/* Acquire, paired with the kernel's store: the reports before it are whole. */
	uint64_t tail = buffer->data_tail;
	if (__atomic_load_n(&buffer->data_head, __ATOMIC_ACQUIRE) == tail)
		return false;
	uint64_t header = word_at(buffer, tail);
	memcpy(&report->header, &header, sizeof header);
	report->clock_ns = word_at(buffer, tail + report->header.size - sizeof(uint64_t)) +
			   (uint64_t)identity.clock_shift_ns;
	return true;
}

bool switches_are_due(const struct thread *thread, uint64_t clock_ns)
{
	struct report report;
	return thread->cpus.switches && read_report(thread->cpus.switches, &report) &&
	       report.clock_ns <= clock_ns;
}

static void record_absence(struct thread *thread, uint64_t out_ns, uint64_t in_ns)
{
	uint8_t events[2 * EVENT_HEADER_SIZE];
	if (!emit_reserve(thread, sizeof events))
		return;
	/* A switch in the middle of an append comes to light only after it. */
	uint64_t last_ns = thread->appender.ring->last_clock_ns;
	out_ns = out_ns > last_ns ? out_ns : last_ns;
	in_ns = in_ns > out_ns ? in_ns : out_ns;
	event_put(event_put(events, EVENT_SWITCH_OUT, out_ns, NULL, 0), EVENT_SWITCH_IN, in_ns,
		  NULL, 0);
	emit_reserved(thread, events, sizeof events, in_ns);
}

void switches_record(struct thread *thread, uint64_t until_ns)
{
	struct perf_event_mmap_page *buffer = thread->cpus.switches;
	uint64_t out_ns = 0;
	for (struct report report;
	     buffer && read_report(buffer, &report) && (out_ns || report.clock_ns <= until_ns);) {
		bool is_switch = report.header.type == PERF_RECORD_SWITCH;
		bool leaves = is_switch && report.header.misc & PERF_RECORD_MISC_SWITCH_OUT;
		if (is_switch && !leaves && out_ns)
			record_absence(thread, out_ns, report.clock_ns);
		if (report.header.type == PERF_RECORD_LOST) {
			struct ring_loss *dropped = &thread->appender.ring->dropped;
			dropped->events +=
				word_at(buffer, buffer->data_tail + 2 * sizeof(uint64_t));
			dropped->error = ENOBUFS;
		}
		out_ns = leaves ? report.clock_ns : 0;
		/* Release: the kernel may then write over the report. */
		__atomic_store_n(&buffer->data_tail, buffer->data_tail + report.header.size,
				 __ATOMIC_RELEASE);
	}
}
