/* clock-offsets.txt as ovnitrace writes it by itself. The header's last word, which
 * no reader takes for a column, says that it may be replaced. */
#pragma once

#define OWN_OFFSETS_NAME "clock-offsets.txt"
/* How the name starts under which a new table is written. */
#define OWN_OFFSETS_DRAFT ".offsets."
#define OWN_OFFSETS_HEADER "rank hostname offset_median offset_mean offset_std (ovnitrace)\n"
