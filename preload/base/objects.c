#include "preload/base/objects.h"

#include "base/system.h"
#include "preload/base/loader.h"

#include <stdatomic.h>
#include <time.h>

#pragma weak _dl_find_object
/* Weak, or the library would name the loader among its dependencies. */
#pragma weak _r_debug

enum { PUBLIC_WORDS = sizeof(struct link_map) / sizeof(void *), SEARCHED_WORDS = 128 };
enum { NAP_NS = 100000, NAP_LIMIT = 1000 };

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker defines it. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/* Which word of the loader's entry is an object's start. Its end follows. */
static size_t start_word;
static struct link_map *_Atomic first;

/* Sequentially consistent: either a walker sees the unloader, or is awaited by it. */
static atomic_int walkers, unloaders;
static __thread int own_unloadings;

const struct link_map *objects_last_lasting(const struct link_map *lasting)
{
	static const struct link_map *_Atomic last;
	if (!last) {
		while (lasting->l_next)
			lasting = lasting->l_next;
		last = lasting;
	}
	return last;
}

/* The private part of an entry differs between releases, so ours serves as the key. */
static struct link_map *learn_layout(void)
{
	uintptr_t start = (uintptr_t)__ehdr_start;
	for (struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
		const uintptr_t *words = (const uintptr_t *)object;
		for (size_t i = PUBLIC_WORDS;
		     object->l_addr == start && !start_word && i < SEARCHED_WORDS; i++)
			if (words[i] == start && words[i + 1] > (uintptr_t)&start_word)
				start_word = i;
	}
	first = start_word ? _r_debug.r_map : NULL;
	return first;
}

/* The kernel maps the loader's segments one by one, and small libraries come to lie between them.
 * So it ends with the segment that holds the address, if any does. */
static bool trim_loader(struct dl_find_object *object, uintptr_t address)
{
	const Elf64_Phdr *segments;
	for (size_t i = loader_segments(object, &segments); i-- > 0;) {
		uintptr_t start = object->dlfo_link_map->l_addr + segments[i].p_vaddr;
		if (segments[i].p_type == PT_LOAD && address - start < segments[i].p_memsz) {
			object->dlfo_map_end = (void *)(start + segments[i].p_memsz);
			return true;
		}
	}
	return false;
}

static bool describe_if_holder(struct link_map *candidate, uintptr_t address,
			       struct dl_find_object *object)
{
	void *const *range = (void *const *)candidate + start_word;
	if (address < (uintptr_t)range[0] || address >= (uintptr_t)range[1])
		return false;
	*object = (struct dl_find_object){
		.dlfo_map_start = range[0], .dlfo_map_end = range[1], .dlfo_link_map = candidate};
	const Elf64_Phdr *segments;
	for (size_t i = loader_segments(object, &segments); i-- > 0 && !object->dlfo_eh_frame;)
		if (segments[i].p_type == PT_GNU_EH_FRAME)
			object->dlfo_eh_frame = (void *)(candidate->l_addr + segments[i].p_vaddr);
	return (uintptr_t)range[0] != _r_debug.r_ldbase || trim_loader(object, address);
}

static bool find_after(const struct link_map *last, uintptr_t address,
		       struct dl_find_object *object)
{
	bool is_found = false;
	walkers++;
	if (unloaders == own_unloadings)
		for (struct link_map *at = last->l_next; at && !is_found; at = at->l_next)
			is_found = describe_if_holder(at, address, object);
	walkers--;
	return is_found;
}

bool loader_object_at(uintptr_t address, struct dl_find_object *object)
{
	if (_dl_find_object)
		return _dl_find_object((void *)address, object) == 0;
	/* First asked before the program's first dlopen, whose wrapper needs it. */
	for (struct link_map *at = first ? first : learn_layout(); at; at = at->l_next) {
		if (describe_if_holder(at, address, object))
			return true;
		if (at == objects_last_lasting(at))
			return at->l_next && find_after(at, address, object);
	}
	return false;
}

void objects_begin_unloading(void)
{
	own_unloadings++;
	unloaders++;
	/* Bounded, since a handler may have jumped out of a walk. */
	for (int naps = 0; walkers > 0 && naps < NAP_LIMIT; naps++)
		SYSTEM(nanosleep, &(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

void objects_end_unloading(void)
{
	unloaders--;
	own_unloadings--;
}

void objects_after_fork(void)
{
	/* Reading first spares the child a copy of the page. */
	if (walkers || unloaders) {
		walkers = 0;
		unloaders = own_unloadings;
	}
}
