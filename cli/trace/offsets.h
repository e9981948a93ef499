/* A trace's clock-offsets.txt, as the readers take it. */
#pragma once

#include "cli/trace/trace.h"
#include "writer/format/offsets_file.h"

/* Reads it, if there is one. Returns 0, or a negative errno after printing the cause. */
int offsets_load(struct trace *trace);
size_t offsets_count(const struct trace *trace);
/* NULL if its host has no row. */
const int64_t *offsets_find(const struct trace *trace, const char *loom);
/* 0 if its host has no row. Also notes that the row is in use. */
int64_t offsets_of_loom(struct trace *trace, const char *loom);
/* Once every loom has been looked up: names the first host that none is on. */
void offsets_warn_of_unused(const struct trace *trace);

/* Replaces the table of a directory. Returns 0, or a negative errno after printing the cause. */
int offsets_save(const char *directory, const struct offsets_row *rows, size_t count);
