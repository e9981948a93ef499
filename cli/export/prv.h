/* A .prv file of Paraver. Each row has one value for each of a few types; this
 * keeps them, so that a file can begin in the middle of a trace. */
#pragma once

#include "cli/export/destination.h"
#include "cli/output.h"

/* A piece of a line, in a size that is cheap to copy whole. */
struct prv_piece {
	char text[31];
	unsigned char size;
};

struct prv_cell {
	int64_t value;
	bool is_set;
};

struct prv {
	struct destination *destination;
	const char *name;
	struct output *out;
	size_t row_count, column_count;
	/* "2:0:1:1:ROW:" and ":TYPE:". */
	struct prv_piece *rows, *columns;
	struct prv_cell *cells;
	/* While muted, values are kept but not written. */
	bool is_muted;
	int64_t time_ns;
	struct prv_piece time;
};

/* Starts muted, with every cell unset. `types` has one entry a column. */
void prv_open(struct prv *prv, struct destination *destination, const char *name, size_t row_count,
	      const int *types, size_t column_count);
/* Writes every value other than 0. */
void prv_unmute(struct prv *prv, int64_t time_ns);
void prv_close(struct prv *prv, int64_t duration_ns);

static inline struct prv_cell *prv_cell(const struct prv *prv, size_t row, size_t column)
{
	return &prv->cells[row * prv->column_count + column];
}

/* Times must not go back. */
void prv_write(struct prv *prv, int64_t time_ns, size_t row, size_t column, int64_t value);
