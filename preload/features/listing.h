/* The process's table of descriptors, as records. */
#pragma once

#include "preload/base/thread_state.h"

/* For guarded sections. Leaves our own descriptors out. */
void listing_record(struct thread *thread, enum listing moment);
