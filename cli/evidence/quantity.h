/* The kinds of figure that a user can put a limit on. */
#pragma once

#include "cli/base/units.h"

#include <stdbool.h>

enum quantity { QUANTITY_COUNT, QUANTITY_BYTES, QUANTITY_DURATION };

/* As cli/base/units.h reads them, but a duration other than 0 needs its unit. */
bool quantity_parse(enum quantity quantity, const char *text, uint64_t *value);
struct human quantity_human(enum quantity quantity, uint64_t value);
