/* What is wrong with a heap: it grew steadily, or its process ran out of memory. */
#pragma once

#include "cli/analysis/heap_rounds.h"

/* `rounds` may be NULL. */
void heap_judge(struct analysis *analysis, const struct heap *heap,
		const struct heap_rounds *rounds);
