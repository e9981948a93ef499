/* The least that a tracer of our kind can do for a call: read the cycle counter
 * twice, store two marks in a ring that lies in a shared file, and drain the
 * ring. It is not safe against signals. The file that includes this one defines
 * drain(), whether a call also KEEPS_VALUES, and the PARTS of the ring. */
#pragma once

#include "tests/bench/programs/next_write.h"
#include "tests/bench/programs/stopwatch.h"
#include "writer/format/record.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

enum { RING_SIZE = 256 << 10, LAP_SIZE = RING_SIZE / PARTS, CALL_SIZE_LIMIT = 128 };
enum { AHEAD_SIZE = 4 << 20 };

static __thread __attribute__((tls_model("initial-exec"))) struct {
	uint8_t *start, *head, *limit;
	int tid, stream_fd;
} ring;
static pthread_key_t at_thread_end;
static __typeof__(pread64) *next_pread;
static __typeof__(pwrite64) *next_pwrite;
/* Volatile, so that the compiler keeps the scaling that a real clock needs. */
static volatile uint64_t ns_per_tick_q32 = 1ULL << 31;

static uint64_t read_clock(void)
{
#if defined(__x86_64__)
	uint64_t ticks = __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	uint64_t ticks;
	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#else
	uint64_t ticks = now_ns(CLOCK_MONOTONIC);
#endif
	return (unsigned __int128)ticks * ns_per_tick_q32 >> 32;
}

/* Empties the ring up to its head. Unless it `is_last`, it may leave that to others. */
static void drain(bool is_last);

/* On ext4, whole pages whose blocks are reserved are the cheapest to write. */
static void write_lap(int fd, const uint8_t *start, ssize_t size)
{
	static __thread __attribute__((tls_model("initial-exec"))) off_t written;
	if (written % AHEAD_SIZE == 0)
		fallocate(fd, FALLOC_FL_KEEP_SIZE, written, AHEAD_SIZE);
	size = size < LAP_SIZE - CALL_SIZE_LIMIT ? size : LAP_SIZE;
	CHECK(next_write(fd, start, size) == size);
	written += size;
}

static void drain_last(void *unused)
{
	(void)unused;
	if (ring.start)
		drain(true);
}

static int open_file(int tid, const char *suffix, int flags)
{
	char name[32];
	snprintf(name, sizeof name, "%d.%s", tid, suffix);
	int fd = open(name, O_RDWR | flags, 0600);
	CHECK(fd >= 0);
	return fd;
}

static uint8_t *map_ring(int fd)
{
	uint8_t *start = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(start != MAP_FAILED && close(fd) == 0);
	return start;
}

static __attribute__((noinline)) void make_room(void)
{
	if (ring.start) {
		drain(false);
		return;
	}
	/* Written zeros spare it a fault for each page. */
	static const uint8_t zeros[RING_SIZE];
	ring.tid = gettid();
	int fd = open_file(ring.tid, "ring", O_CREAT | O_EXCL);
	CHECK(next_write(fd, zeros, RING_SIZE) == RING_SIZE);
	ring.start = ring.head = map_ring(fd);
	ring.limit = ring.start + LAP_SIZE - CALL_SIZE_LIMIT;
	ring.stream_fd = open_file(ring.tid, "obs", O_CREAT | O_EXCL);
	CHECK(pthread_setspecific(at_thread_end, &ring) == 0);
}

static inline __attribute__((always_inline)) void enter(void)
{
	if (ring.head >= ring.limit)
		make_room();
	ring.head = event_put_mark(ring.head, EVENT_MARK_PUSH, read_clock(), 1, MARK_TYPE_CALL);
}

static inline __attribute__((always_inline)) ssize_t leave(int fd, size_t size, ssize_t result)
{
	uint64_t clock_ns = read_clock();
	struct short_call values = {(uintptr_t)__builtin_return_address(0) | (uint64_t)fd << 48,
				    (uint32_t)size, (int32_t)result};
	uint8_t *to = KEEPS_VALUES
			      ? event_put(ring.head, EVENT_RECORD, clock_ns, &values, sizeof values)
			      : ring.head;
	ring.head = event_put_mark(to, EVENT_MARK_POP, clock_ns, 1, MARK_TYPE_CALL);
	return result;
}

ssize_t write(int fd, const void *from, size_t size)
{
	enter();
	return leave(fd, size, next_write(fd, from, size));
}

/* These two are nearly all the calls of sqlite3. */
ssize_t pread64(int fd, void *to, size_t size, off_t at)
{
	enter();
	return leave(fd, size, next_pread(fd, to, size, at));
}

ssize_t pwrite64(int fd, const void *from, size_t size, off_t at)
{
	enter();
	return leave(fd, size, next_pwrite(fd, from, size, at));
}

static __attribute__((destructor)) void finish(void)
{
	drain_last(NULL);
}

static __attribute__((constructor)) void start(void)
{
	next_pread = dlsym(RTLD_NEXT, "pread64");
	next_pwrite = dlsym(RTLD_NEXT, "pwrite64");
	CHECK(pthread_key_create(&at_thread_end, drain_last) == 0);
}
