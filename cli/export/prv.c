#include "cli/export/prv.h"
#include "cli/memory.h"

#include <inttypes.h>

/* Of one length whatever the duration, which is known only at the end. */
static char *format_header(const struct prv *prv, int64_t duration_ns)
{
	return format_string("#Paraver (19/01/38 at 03:14):%020" PRId64 "_ns:0:1:1(%zu:1)\n",
			     duration_ns, prv->row_count);
}

static void set_piece(struct prv_piece *piece, const char *before, size_t number)
{
	piece->size =
		(unsigned char)snprintf(piece->text, sizeof piece->text, "%s%zu:", before, number);
}

void prv_open(struct prv *prv, struct destination *destination, const char *name, size_t row_count,
	      const int *types, size_t column_count)
{
	*prv = (struct prv){
		.destination = destination,
		.name = name,
		.out = output_open(destination_create(destination, name)),
		.row_count = row_count,
		.column_count = column_count,
		.rows = allocate_array(row_count, sizeof *prv->rows),
		.columns = allocate_array(column_count, sizeof *prv->columns),
		.cells = allocate_array(row_count * column_count, sizeof *prv->cells),
		.is_muted = true,
		.time_ns = -1,
	};
	setbuf(prv->out->file, NULL);
	for (size_t row = 0; row < row_count; row++)
		set_piece(&prv->rows[row], "2:0:1:1:", row + 1);
	for (size_t column = 0; column < column_count; column++)
		set_piece(&prv->columns[column], ":", (size_t)types[column]);
	char *header = format_header(prv, 0);
	output_string(prv->out, header);
	free(header);
}

static inline char *put_piece(char *to, const struct prv_piece *piece)
{
	memcpy(to, piece, sizeof *piece);
	return to + piece->size;
}

void prv_write(struct prv *prv, int64_t time_ns, size_t row, size_t column, int64_t value)
{
	*prv_cell(prv, row, column) = (struct prv_cell){value, true};
	if (prv->is_muted)
		return;
	if (time_ns != prv->time_ns) {
		prv->time_ns = time_ns;
		prv->time.size = (unsigned char)(decimal_put(prv->time.text, (uint64_t)time_ns) -
						 prv->time.text);
	}
	char *to = output_reserve(prv->out, 4 * sizeof(struct prv_piece));
	to = put_piece(to, &prv->rows[row]);
	to = put_piece(to, &prv->time);
	to = put_piece(to, &prv->columns[column]);
	if (value < 0)
		*to++ = '-';
	if ((uint64_t)value < 10)
		*to++ = (char)('0' + value);
	else
		to = decimal_put(to, value < 0 ? -(uint64_t)value : (uint64_t)value);
	*to++ = '\n';
	output_commit(prv->out, to);
}

void prv_unmute(struct prv *prv, int64_t time_ns)
{
	prv->is_muted = false;
	for (size_t row = 0; row < prv->row_count; row++)
		for (size_t column = 0; column < prv->column_count; column++)
			if (prv_cell(prv, row, column)->value)
				prv_write(prv, time_ns, row, column,
					  prv_cell(prv, row, column)->value);
}

void prv_close(struct prv *prv, int64_t duration_ns)
{
	FILE *file = prv->out->file;
	output_close(prv->out);
	fclose(file);
	char *header = format_header(prv, duration_ns);
	destination_overwrite(prv->destination, prv->name, 0, header, strlen(header));
	free(header);
	free(prv->rows);
	free(prv->columns);
	free(prv->cells);
}
