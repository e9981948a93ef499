#include "preload/base/own_memory.h"

#include "base/system.h"
#include "preload/base/loader.h"

#include <sys/auxv.h>
#include <sys/mman.h>

enum { CHUNK_CAPACITY = 254 };

/* Entries are not reused: hardly any mapping is given up. */
struct chunk {
	struct chunk *_Atomic next;
	atomic_size_t used;
	struct {
		/* 0 until `size` is set, and once it is unmapped. */
		_Atomic uintptr_t start;
		size_t size;
	} entries[CHUNK_CAPACITY];
};

atomic_bool own_memory_avoids_locks;
static struct chunk first_chunk;
static atomic_size_t total_size;

#define FOR_EACH_ENTRY(chunk, i) \
	for (struct chunk * (chunk) = &first_chunk; (chunk); (chunk) = (chunk)->next) \
		for (size_t(i) = 0; (i) < CHUNK_CAPACITY && (i) < (chunk)->used; (i)++)

/* A new mapping is locked, and counted in full, at once. One that grows stays as it was. */
static long map_unlocked(size_t size, int protection, int flags, int fd, uint64_t offset)
{
	if (!own_memory_avoids_locks)
		return SYSTEM(mmap, NULL, size, protection, flags, fd, offset);
	long page = SYSTEM(mmap, NULL, 1, protection, flags, fd, offset);
	if (page < 0)
		return page;
	SYSTEM(munlock, page, 1);
	long grown = SYSTEM(mremap, page, 1, size, MREMAP_MAYMOVE);
	if (grown < 0)
		SYSTEM(munmap, page, 1);
	return grown;
}

static struct chunk *next_chunk(struct chunk *chunk)
{
	if (chunk->next)
		return chunk->next;
	long made = map_unlocked(sizeof *chunk, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				 -1, 0);
	if (made >= 0 && !atomic_compare_exchange_strong(&chunk->next, &(struct chunk *){NULL},
							 (struct chunk *)made))
		SYSTEM(munmap, made, sizeof *chunk);
	return chunk->next;
}

long own_memory_map(size_t size, int protection, int flags, int fd, uint64_t offset)
{
	long start = map_unlocked(size, protection, flags, fd, offset);
	for (struct chunk *chunk = &first_chunk; start >= 0 && chunk; chunk = next_chunk(chunk)) {
		size_t index = chunk->used < CHUNK_CAPACITY ? chunk->used++ : CHUNK_CAPACITY;
		if (index >= CHUNK_CAPACITY)
			continue;
		chunk->entries[index].size = size;
		chunk->entries[index].start = (uintptr_t)start;
		total_size += size;
		break;
	}
	return start;
}

void own_memory_forget(const void *start)
{
	FOR_EACH_ENTRY(chunk, i)
	{
		if (chunk->entries[i].start != (uintptr_t)start)
			continue;
		chunk->entries[i].start = 0;
		total_size -= chunk->entries[i].size;
		return;
	}
}

void own_memory_unmap(void *start, size_t size)
{
	own_memory_forget(start);
	SYSTEM(munmap, start, size);
}

size_t own_memory_size(void)
{
	return total_size;
}

static struct address_range whole_pages(uintptr_t start, size_t size)
{
	uintptr_t mask = getauxval(AT_PAGESZ) - 1;
	return (struct address_range){start & ~mask, (start + size + mask) & ~mask};
}

void own_memory_visit(void (*visit)(struct address_range range, void *context), void *context)
{
	const struct dl_find_object *library = loader_own_object();
	uintptr_t first = (uintptr_t)library->dlfo_map_start;
	visit(whole_pages(first, (uintptr_t)library->dlfo_map_end - first), context);
	FOR_EACH_ENTRY(chunk, i)
	{
		uintptr_t start = chunk->entries[i].start;
		if (start)
			visit(whole_pages(start, chunk->entries[i].size), context);
		if (!i && chunk != &first_chunk)
			visit(whole_pages((uintptr_t)chunk, sizeof *chunk), context);
	}
}
