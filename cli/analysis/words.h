/* The words, figures and JSON members that sections share. */
#pragma once

#include "cli/analysis/analysis.h"
#include "cli/base/json.h"
#include "cli/base/units.h"

/* Null for a NULL place. */
void json_add_place(cJSON *parent, const char *key, const struct place *place);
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
