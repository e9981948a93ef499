/* Which activity a call is. */
#pragma once

#include "cli/analysis/analysis.h"

/* As far as it is known when the call begins. */
enum activity expected_activity(int id);
/* Once it has ended; see activity_of(). */
enum activity actual_activity(struct table *futex_sites, const struct call *call,
			      enum activity expected);
