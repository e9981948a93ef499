#include "cli/commands/expect/tree.h"
#include "cli/base/memory.h"

static struct tree *descend(struct tree *tree, const char *path, bool makes)
{
	while (tree && *(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");
		tree = makes ? table_object_bytes(&tree->children, path, length, sizeof *tree)
			     : table_get_bytes(&tree->children, path, length);
		path += length;
	}
	return tree;
}

struct tree *tree_at(struct tree *root, const char *path)
{
	return descend(root, path, true);
}

struct tree *tree_find(struct tree *root, const char *path)
{
	return descend(root, path, false);
}

static void walk(const struct tree *tree, const char *suffix, tree_visitor *visit, void *context)
{
	if (tree->value)
		visit(context, tree->value, suffix);
	TABLE_FOR_EACH (entry, &tree->children) {
		char *longer = format_string("%s/%s", suffix, entry->key);
		walk(entry->value, longer, visit, context);
		free(longer);
	}
}

void tree_walk(const struct tree *tree, tree_visitor *visit, void *context)
{
	walk(tree, "", visit, context);
}

static void free_tree(void *tree)
{
	tree_clear(tree);
	free(tree);
}

void tree_clear(struct tree *tree)
{
	table_clear(&tree->children, free_tree);
	tree->value = NULL;
}
