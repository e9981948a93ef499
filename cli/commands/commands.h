/* The entry points of the commands. Each gets its own name as argv[0], and
 * returns the exit status. main() then reports any error in writing stdout. */
#pragma once

#include "cli/base/message.h"

#define COMMAND(name, summary) int name##_main(int argc, char **argv);
#include "cli/commands/commands.def"
#undef COMMAND
