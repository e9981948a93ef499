/* How much of the clock some calls cover, where their sum would count twice the time
 * in which threads overlap. Never too high, and exact unless a call reaches back
 * over more than COVER_SIZE others. A zeroed struct is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { COVER_SIZE = 64 };

struct cover {
	int64_t ns;
	/* In order, and apart. Only the first has holes. */
	struct cover_span {
		int64_t start_ns, end_ns, ns;
	} spans[COVER_SIZE];
	size_t count;
};

/* Calls must come in the order of their ends. */
void cover_add(struct cover *cover, int64_t start_ns, int64_t end_ns);
