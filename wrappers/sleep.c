#include "wrappers/arguments.h"

#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "calls/sleep.def"
