/* clock-offsets.txt, from the wall time that each host has left in its loom. */
#pragma once

/* Writes the table if the trace has several hosts, the caller is the first rank of
 * its own, and no other tool has written one. In a guarded section. */
void host_clocks_publish(void);
