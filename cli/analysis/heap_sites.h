/* The stacks of a heap, joined where a user would call them one place. */
#pragma once

#include "cli/replay/heap.h"
#include "cli/replay/sites.h"

struct heap_site {
	const struct heap *heap;
	/* The function that called the allocator; and the user's line, which may lie above it.
	 * Both are NULL if the stack is unknown. */
	const struct place *caller, *place;
	/* Its heaviest stack, and that one's weight. */
	const struct site *site;
	int64_t site_bytes;
	/* By enum heap_moment. */
	int64_t bytes[2];
	/* The part of its leak that came bit by bit. */
	int64_t grown_bytes;
};

struct heap_sites {
	struct heap_site *items;
	size_t count;
};

/* Leaves out what held nothing at either moment. Growth counts from `since_ns` on. */
void heap_sites_add(struct heap_sites *sites, const struct heap *heap, int64_t since_ns);

/* The places of a stack from the allocator's caller on. Returns their number. */
size_t heap_stack(const struct site *site, const struct place *places[STACK_PLACE_LIMIT]);

/* "xmalloc < parse < main (app.c:12)". Free it. */
char *heap_site_label(const struct heap_site *site);
