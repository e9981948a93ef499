/* Wall time aligns hosts only as well as they agree on it, which is seldom as
 * well as a message is fast. The messages themselves bound the rest. */
#pragma once

/* If a message arrives before it was sent, moves hosts in clock-offsets.txt until
 * none does. Does nothing unless that table is ovnitrace's own. Prints what fails. */
void causality_refine_clocks(const char *directory);
