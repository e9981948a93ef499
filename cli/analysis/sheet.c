#include "cli/analysis/sheet.h"

#include "cli/base/escape.h"
#include "cli/base/memory.h"
#include "cli/base/units.h"

__attribute__((format(printf, 2, 0))) static void put_line(struct sheet *sheet, const char *format,
							   va_list arguments)
{
	char *line = format_string_list(format, arguments);
	size_t size = strlen(line);
	while (size && line[size - 1] == ' ')
		size--;
	line[size] = '\0';
	put_escaped_line(sheet->to, "", line);
}

void sheet_line(struct sheet *sheet, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	put_line(sheet, format, arguments);
	va_end(arguments);
}

void sheet_heading(struct sheet *sheet, const char *format, ...)
{
	if (sheet->member_count++)
		fputc('\n', sheet->to);
	va_list arguments;
	va_start(arguments, format);
	put_line(sheet, format, arguments);
	va_end(arguments);
}

size_t sheet_rows(const struct sheet *sheet, size_t count)
{
	return MIN(count, sheet->row_limit);
}

void sheet_rest(struct sheet *sheet, size_t count)
{
	if (count > sheet->row_limit)
		sheet_line(sheet, "  and %s more; 'ovnitrace report --all' lists them",
			   human_count(count - sheet->row_limit).text);
}

static void put_value(struct sheet *sheet, cJSON *value)
{
	char *text = cJSON_PrintUnformatted(value);
	fputs(text, sheet->to);
	free(text);
	cJSON_Delete(value);
}

static void end_list(struct sheet *sheet)
{
	if (sheet->is_in_list)
		fputs(sheet->item_count ? "\n]" : "]", sheet->to);
	sheet->is_in_list = false;
}

static void put_key(struct sheet *sheet, const char *key)
{
	end_list(sheet);
	fputs(sheet->member_count++ ? ",\n" : "{\n", sheet->to);
	put_value(sheet, cJSON_CreateString(key));
	fputs(": ", sheet->to);
}

void sheet_member(struct sheet *sheet, const char *key, cJSON *value)
{
	put_key(sheet, key);
	put_value(sheet, value);
}

void sheet_list_begin(struct sheet *sheet, const char *key)
{
	put_key(sheet, key);
	fputc('[', sheet->to);
	sheet->item_count = 0;
	sheet->is_in_list = true;
}

void sheet_item(struct sheet *sheet, cJSON *item)
{
	fputs(sheet->item_count++ ? ",\n\t" : "\n\t", sheet->to);
	put_value(sheet, item);
}

void sheet_json_end(struct sheet *sheet)
{
	end_list(sheet);
	fputs("\n}\n", sheet->to);
}
