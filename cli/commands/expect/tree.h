/* The names that a trace touched, as a tree, so that renaming a directory
 * moves everything below it in one step. */
#pragma once

#include "cli/base/table.h"

#include <stdbool.h>

struct tree {
	struct table children;
	/* The caller's; NULL for a directory or an unknown file. */
	void *value;
};

/* Makes the node of an absolute path if it is missing. */
struct tree *tree_at(struct tree *root, const char *path);
/* NULL if it is missing. */
struct tree *tree_find(struct tree *root, const char *path);

/* `suffix` leads from the walk's start to the value: "" or "/a/b". */
typedef void tree_visitor(void *context, void *value, const char *suffix);
void tree_walk(const struct tree *tree, tree_visitor *visit, void *context);
/* Leaves the node empty. The values stay the caller's. */
void tree_clear(struct tree *tree);
