#include "wrappers/arguments.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "calls/poll.def"
