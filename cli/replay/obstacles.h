/* Why a program cannot be traced, in words. */
#pragma once

#include "base/obstacle.h"
#include "cli/trace/loss.h"

enum obstacle obstacle_of_fields(const struct fields *fields);

/* A clause such as "it is statically linked, ...". With no obstacle, it says what the
 * trace's `loss` or the program's `wait_status` suggests; those are NULL and negative if unknown.
 */
const char *obstacle_explain(enum obstacle obstacle, int wait_status, const struct loss *loss);
