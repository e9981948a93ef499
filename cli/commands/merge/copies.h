/* Finds a stream that two inputs both hold: one is a copy, a snapshot or a merge of the other. */
#pragma once

#include "cli/commands/merge/merge.h"

/* Returns 0, or a negative errno after naming such a stream. */
int copies_refuse(const struct merge *merge);
