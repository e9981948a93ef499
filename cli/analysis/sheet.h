/* The report on its way out, as text or JSON. */
#pragma once

#include "cli/analysis/analysis.h"
#include "cli/base/json.h"
#include "cli/base/message.h"

struct sheet {
	const struct analysis *analysis;
	FILE *to;
	/* Of each table of the text. */
	size_t row_limit;
	/* In JSON: members of the report, and items of the open list, written so far. */
	size_t member_count, item_count;
	bool is_in_list;
};

/* Each escapes the whole line, so pass users' text as it is. */
void sheet_line(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
void sheet_heading(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
/* How many of a table's `count` rows to print; and, after them, what was left out. */
size_t sheet_rows(const struct sheet *sheet, size_t count);
void sheet_rest(struct sheet *sheet, size_t count);

/* JSON leaves a member or item at a time, since a tree of 100,000 threads would
 * not fit our memory. These delete the value. A list ends where the next member begins. */
void sheet_member(struct sheet *sheet, const char *key, cJSON *value);
void sheet_list_begin(struct sheet *sheet, const char *key);
void sheet_item(struct sheet *sheet, cJSON *item);
void sheet_json_end(struct sheet *sheet);
