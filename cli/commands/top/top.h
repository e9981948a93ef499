/* What the two kinds of `top` share. */
#pragma once

#include "cli/commands/view.h"

struct top {
	struct view view;
	enum { SORT_BY_COUNT, SORT_BY_TIME, SORT_BY_ERRORS, SORT_BY_BYTES, SORT_BY_NAME } order;
	/* Rows; SIZE_MAX for all. */
	size_t limit;
	/* Of --follow. */
	int64_t interval_ns, shown_ns;
	uint64_t shown_count;
	bool has_shown;
};

/* Whether a table with this total should be shown while following. */
bool top_is_due(struct top *top, uint64_t count);

/* Clears the screen or parts the tables, and returns how many of `row_count` rows to show. */
size_t top_begin_table(struct top *top, size_t row_count, bool is_last);

/* Adds "loss", prints and deletes. */
void top_print_json(const struct top *top, cJSON *result, const struct loss *loss);

/* Each returns 0, or a negative errno after printing the cause. */
int top_calls(struct top *top);
int top_events(struct top *top);
