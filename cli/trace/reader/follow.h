/* Reading a trace while it grows. */
#pragma once

#include "cli/trace/reader/merge.h"

void follower_start(struct reader *reader, struct trace *trace);
/* As reader_next(), but waits for events while a traced process lives. */
int follower_next(struct reader *reader, struct event *event);
void follower_free(struct follower *follower);
