/* Which loaded object holds an address, without the loader's lock. glibc tells from 2.35;
 * before that, its list of objects is walked. */
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>

#ifndef DLFO_STRUCT_HAS_EH_DBASE
struct dl_find_object {
	unsigned long long dlfo_flags;
	void *dlfo_map_start, *dlfo_map_end;
	struct link_map *dlfo_link_map;
	void *dlfo_eh_frame;
	unsigned long long reserved[7];
};

int _dl_find_object(void *address, struct dl_find_object *object);
#endif

/* False if none does. Safe in a signal handler. */
bool loader_object_at(uintptr_t address, struct dl_find_object *object);

/* Around dlclose, which frees entries of the list. Meanwhile, a walk by another thread
 * finds only the objects that the program started with. */
void objects_begin_unloading(void);
void objects_end_unloading(void);

/* In a forked child, where the other threads will never finish. */
void objects_after_fork(void);

/* The last object that is never unloaded, from any such one. It is first asked for before the
 * program's first dlopen, whose wrapper has to search. */
const struct link_map *objects_last_lasting(const struct link_map *lasting);
