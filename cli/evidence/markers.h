/* The runs of `ovnitrace mark` in a trace. They are the test's doing and not the
 * program's, so no count includes them. */
#pragma once

#include "cli/replay/replay.h"

/* Call before the pass, which meets a shell's fork before the exec that explains
 * it. Reads only the first few events of each process. Returns 0 or a negative errno. */
int markers_find(struct trace *trace);

bool markers_have_image(const struct image *image);
/* The process did nothing but become `ovnitrace mark`. */
bool markers_have_process(const struct process *process);
/* Its latest image that is no marker: a shell may exec its last command. */
const struct image *markers_last_own_image(const struct process *process);
/* Made by a marker, or to find, start or await one. */
bool markers_made_call(const struct call *call);
