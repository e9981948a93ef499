/* The report on its way out, as text or JSON, and the words that sections share. */
#pragma once

#include "cli/analysis/analysis.h"
#include "cli/json.h"
#include "cli/message.h"
#include "cli/units.h"

struct sheet {
	const struct analysis *analysis;
	FILE *to;
	/* Of each table of the text. */
	size_t row_limit;
	/* In JSON: members of the report, and items of the open list, written so far. */
	size_t member_count, item_count;
};

/* Each escapes the whole line, so pass users' text as it is. */
void sheet_line(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
void sheet_heading(struct sheet *sheet, const char *format, ...) PRINTF_LIKE(2);
/* How many of a table's `count` rows to print; and, after them, what was left out. */
size_t sheet_rows(const struct sheet *sheet, size_t count);
void sheet_rest(struct sheet *sheet, size_t count);

/* JSON leaves a member or item at a time, since a tree of 100,000 threads would
 * not fit our memory. These delete the value. */
void sheet_member(struct sheet *sheet, const char *key, cJSON *value);
void sheet_list_begin(struct sheet *sheet, const char *key);
void sheet_item(struct sheet *sheet, cJSON *item);
void sheet_list_end(struct sheet *sheet);
void sheet_json_end(struct sheet *sheet);

/* Null for a NULL place, or a negative number. */
cJSON *place_json(const struct place *place);
void json_add_known(cJSON *object, const char *key, int64_t value);
void json_add_totals(cJSON *object, const struct totals *totals);
/* Adds `pid` and `tid`, which are null for a NULL thread. */
void json_add_thread(cJSON *object, const struct thread *thread);

/* thread 12 "worker" */
struct wording thread_label(const struct thread *thread);
/* "-" for no time, or an unknown one. */
struct human duration_cell(int64_t ns);
const char *place_text(const struct place *place);

/* 0 if `whole` is. */
double share_of(int64_t part, int64_t whole);
/* Rounded, and at most 100. */
int percent_of(int64_t part, int64_t whole);
