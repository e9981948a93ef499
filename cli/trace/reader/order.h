/* Does for the readers what ovnisort does on disk: moves the events between OU[ and OU]
 * to their places in time. Memory grows with their number alone. */
#pragma once

#include "cli/trace/trace.h"

/* Gives `pieces` to each stream that needs them. Damage is left to the reader. */
void order_streams(struct trace *trace);
