/* A .prv file of Paraver. Each row has one value for each of a few types; this
 * keeps them, so that a file can begin in the middle of a trace. */
#pragma once

#include "cli/base/destination.h"
#include "cli/base/output.h"

/* Digits are most of the work, so they are looked up four at a time. */
enum { PRV_GROUP = 10000 };
extern char prv_digits[PRV_GROUP + 1][4];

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
	/* A multiple of PRV_GROUP, and its digits but the last four. */
	int64_t time_base_ns;
	struct prv_piece time_base;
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

void prv_set_time_base(struct prv *prv, int64_t time_ns);

static inline char *prv_put_piece(char *to, const struct prv_piece *piece)
{
	memcpy(to, piece, sizeof *piece);
	return to + piece->size;
}

static inline char *prv_put_number(char *to, int64_t number)
{
	if ((uint64_t)number < PRV_GROUP) {
		int zeros = (number < 10) + (number < 100) + (number < 1000);
		memcpy(to, (const char *)prv_digits + 4 * number + zeros, 4);
		return to + 4 - zeros;
	}
	if (number < 0)
		*to++ = '-';
	return decimal_put(to, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

/* Times must not go back. */
static inline void prv_write(struct prv *prv, int64_t time_ns, size_t row, size_t column,
			     int64_t value)
{
	*prv_cell(prv, row, column) = (struct prv_cell){value, true};
	if (prv->is_muted)
		return;
	if (time_ns - prv->time_base_ns >= PRV_GROUP)
		prv_set_time_base(prv, time_ns);
	char *to = output_reserve(prv->out, 4 * sizeof(struct prv_piece));
	to = prv_put_piece(to, &prv->rows[row]);
	if (prv->time_base_ns) {
		to = prv_put_piece(to, &prv->time_base);
		to = mempcpy(to, prv_digits[time_ns - prv->time_base_ns], 4);
	} else {
		to = prv_put_number(to, time_ns);
	}
	to = prv_put_piece(to, &prv->columns[column]);
	to = prv_put_number(to, value);
	*to++ = '\n';
	output_commit(prv->out, to);
}
