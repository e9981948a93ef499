/* An output that appears whole or not at all. It is written under a hidden name
 * beside its own and renamed at the end; an error, an exit or a fatal signal
 * removes it. It replaces only an empty file or directory, or an earlier output
 * that nobody has changed since. A command has one at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct destination {
	/* As the user gave it, for messages. */
	const char *name;
	/* Where it is being written, and where it will be. Both are NULL for
	 * a descriptor of ours, a pipe or a device, which are written directly. */
	char *staging, *path;
	/* NULL for a directory. */
	FILE *file;
};

/* The name "-" is standard output. Prints the cause and returns NULL on failure. */
struct destination *destination_open(const char *name, bool is_directory);
/* Both free it. The first returns 0, or a negative errno after printing the cause. */
int destination_commit(struct destination *destination);
void destination_discard(struct destination *destination);

/* Files inside a directory. A failure of these, or of a write to any of the
 * FILEs here, prints the cause and exits. Missing parents are made. */
FILE *destination_create(struct destination *destination, const char *name);
/* Holds no descriptor afterwards, so thousands of files can grow side by side. */
void destination_append(struct destination *destination, const char *name, const void *bytes,
			size_t size);
void destination_overwrite(struct destination *destination, const char *name, size_t offset,
			   const void *bytes, size_t size);
