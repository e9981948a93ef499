/* Holds memory in the way that its argument names. Every size is known to tests/heap.bats. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum { MIB = 1 << 20, BLOCK_COUNT = 40000, THREAD_COUNT = 4 };

static void *volatile kept;

/* 16,000,000 bytes, in a list. */
APART static void *build_table(void)
{
	void *first = NULL;
	for (int i = 0; i < BLOCK_COUNT; i++) {
		void **block = kept = malloc(400);
		*block = first;
		first = block;
	}
	return first;
}

static void free_table(void **block)
{
	for (void **next; block; block = next) {
		next = *block;
		free(block);
	}
}

APART static void lose(size_t size)
{
	kept = malloc(size);
}

APART static void borrow(size_t size)
{
	kept = calloc(1, size);
	free(kept);
}

/* Loses 4,000,000 bytes, at a pace that the clock sets. */
static void serve(size_t lost_size)
{
	for (int i = 0; i < BLOCK_COUNT; i++) {
		borrow(1000 + i % 3000);
		if (lost_size)
			lose(lost_size);
		if (i % 200 == 0)
			usleep(1000);
	}
}

/* Keeps 4,000,000 bytes, bit by bit, and never waits. */
APART static void *load(void *unused)
{
	for (int i = 0; i < BLOCK_COUNT; i++) {
		kept = malloc(100);
		for (volatile int step = 0; step < 1000; step++)
			continue;
	}
	return unused;
}

/* As under a progress bar. */
static void load_beside_timer(void)
{
	pthread_t loader;
	pthread_create(&loader, NULL, load, NULL);
	while (pthread_tryjoin_np(loader, NULL))
		usleep(500);
}

/* Loads its data, and then answers a child's 2,000 requests on one connection. */
static int answer_requests(size_t lost_size)
{
	struct sockaddr_un address = {AF_UNIX, "service"};
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	char byte = 0;
	unlink(address.sun_path);
	if (bind(fd, (void *)&address, sizeof address) || listen(fd, 1))
		return 1;
	if (fork() == 0) {
		fd = socket(AF_UNIX, SOCK_STREAM, 0);
		bool works = connect(fd, (void *)&address, sizeof address) == 0;
		for (int i = 0; works && i < 2000; i++)
			works = write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1;
		_exit(!works);
	}
	load(NULL);
	for (fd = accept(fd, NULL, NULL); read(fd, &byte, 1) == 1 && write(fd, &byte, 1) == 1;)
		if (lost_size)
			lose(lost_size);
	return wait(NULL) < 0;
}

APART static void use_each_allocator(void)
{
	void *block = NULL;
	kept = calloc(10, 100);
	kept = realloc(kept = malloc(50), 2000);
	kept = reallocarray(kept = malloc(50), 40, 100);
	kept = posix_memalign(&block, 64, 8000) ? NULL : block;
	kept = aligned_alloc(64, 16000);
	kept = memalign(64, 32000);
	kept = valloc(64000);
	block = kept = malloc(128000);
	volatile size_t too_much = (size_t)1 << 60;
	kept = realloc(block, too_much);
}

static char *map(size_t size, int protection)
{
	return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* 14 MiB at the peak, and 12 at the end. */
APART static void use_mappings(void)
{
	char *reserved = map(1024UL * MIB, PROT_NONE);
	mprotect(reserved + MIB, 2UL * MIB, PROT_READ | PROT_WRITE);
	mprotect(reserved + 2UL * MIB, 3UL * MIB, PROT_READ | PROT_WRITE);
	char *grown = mremap(map(MIB, PROT_WRITE), MIB, 10UL * MIB, MREMAP_MAYMOVE);
	munmap(grown + MIB, MIB);
	syscall(SYS_munmap, grown + 2UL * MIB, MIB);
}

/* Of a page each. Unmaps the first thousands in no order, and then all but the last by age. */
APART static void map_many(void)
{
	enum { COUNT = 200000, SHUFFLED = 3000 };
	static char *starts[COUNT];
	for (size_t i = 0; i < COUNT; i++) {
		starts[i] = map(1, PROT_WRITE);
		if (i == SHUFFLED)
			for (size_t j = 0; j < SHUFFLED; j++)
				munmap(starts[j * 1237 % SHUFFLED], 1);
	}
	for (size_t i = SHUFFLED; i < COUNT - 1; i++)
		munmap(starts[i], 1);
}

static void *build_and_return(void *unused)
{
	(void)unused;
	return build_table();
}

static void hand_over_between_threads(void)
{
	pthread_t threads[THREAD_COUNT];
	void *tables[THREAD_COUNT];
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_create(&threads[i], NULL, build_and_return, NULL);
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_join(threads[i], &tables[i]);
	for (int i = 0; i < THREAD_COUNT; i++)
		free_table(tables[i]);
}

static void lose_in_child(void)
{
	void *table = build_table();
	if (fork() == 0) {
		free_table(table);
		lose(MIB);
		_exit(0);
	}
	wait(NULL);
	free_table(table);
}

APART static int hoard(void)
{
	while ((kept = malloc(MIB)))
		continue;
	return 3;
}

/* One page at a time, from the disk. */
static void page_in(const char *path)
{
	int fd = open(path, O_RDONLY);
	size_t size = (size_t)lseek(fd, 0, SEEK_END);
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	volatile char *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
	madvise((void *)bytes, size, MADV_RANDOM);
	for (size_t at = 0; at < size; at += 4096)
		(void)bytes[at];
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	if (!strcmp(scene, "peak")) {
		free_table(build_table());
		serve(100);
	} else if (!strcmp(scene, "leak") || !strcmp(scene, "tidy")) {
		kept = malloc(8UL * MIB);
		serve(*scene == 'l' ? 100 : 0);
	} else if (!strcmp(scene, "batch")) {
		load(NULL);
	} else if (!strcmp(scene, "batch_with_timer")) {
		load_beside_timer();
	} else if (!strcmp(scene, "server") && argc > 2) {
		return answer_requests(strtoul(argv[2], NULL, 10));
	} else if (!strcmp(scene, "allocators")) {
		use_each_allocator();
	} else if (!strcmp(scene, "one_line")) {
		kept = malloc(1000), kept = malloc(2000);
	} else if (!strcmp(scene, "mappings")) {
		use_mappings();
	} else if (!strcmp(scene, "many_mappings")) {
		map_many();
	} else if (!strcmp(scene, "threads")) {
		hand_over_between_threads();
	} else if (!strcmp(scene, "fork")) {
		lose_in_child();
	} else if (!strcmp(scene, "killed")) {
		for (int i = 0; i < 3; i++)
			kept = build_table();
		raise(SIGKILL);
	} else if (!strcmp(scene, "hoard")) {
		return hoard();
	} else if (!strcmp(scene, "probe") && argc > 2) {
		use_each_allocator();
		raise((int)strtol(argv[2], NULL, 10));
	} else if (!strcmp(scene, "touch") && argc > 2) {
		size_t size = strtoul(argv[2], NULL, 10) * MIB;
		memset(map(size, PROT_READ | PROT_WRITE), 1, size);
		if (argc > 3 && fork() == 0)
			execvp(argv[3], argv + 3);
		wait(NULL);
	} else if (!strcmp(scene, "page_in") && argc > 2) {
		page_in(argv[2]);
	}
	return 0;
}
