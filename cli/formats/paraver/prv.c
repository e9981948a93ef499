#include "cli/formats/paraver/prv.h"
#include "cli/base/memory.h"

#include <inttypes.h>

char prv_digits[PRV_GROUP + 1][4];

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
	};
	for (int number = 0; number < PRV_GROUP; number++)
		for (int digit = 4, rest = number; digit-- > 0; rest /= 10)
			prv_digits[number][digit] = (char)('0' + rest % 10);
	setbuf(prv->out->file, NULL);
	for (size_t row = 0; row < row_count; row++)
		set_piece(&prv->rows[row], "2:0:1:1:", row + 1);
	for (size_t column = 0; column < column_count; column++)
		set_piece(&prv->columns[column], ":", (size_t)types[column]);
	char *header = format_header(prv, 0);
	output_string(prv->out, header);
	free(header);
}

void prv_set_time_base(struct prv *prv, int64_t time_ns)
{
	prv->time_base_ns = time_ns - time_ns % PRV_GROUP;
	char *end = decimal_put(prv->time_base.text, (uint64_t)time_ns / PRV_GROUP);
	prv->time_base.size = (unsigned char)(end - prv->time_base.text);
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
