/* Setting up libotf2, and its table of strings. */
#pragma once

#include "cli/base/table.h"

#include <otf2/otf2.h>

/* Returns an archive that is ready for events. From here on,
 * an error in the library prints its cause and exits. */
OTF2_Archive *otf2_open(const char *directory, const char *name);

struct otf2_definitions {
	OTF2_GlobalDefWriter *writer;
	/* References plus one, by text. */
	struct table strings;
};

/* Define the text if it is new. The second frees it. */
OTF2_StringRef otf2_string(struct otf2_definitions *definitions, const char *text);
OTF2_StringRef otf2_made_string(struct otf2_definitions *definitions, char *text);
