/* What a desktop leaves in any directory that it shows or copies, such as .DS_Store.
 * It is nobody's work, so a directory that holds nothing else counts as empty. */
#pragma once

#include <fnmatch.h>
#include <stdbool.h>

static inline bool name_is_litter(const char *name)
{
	return fnmatch("@(.DS_Store|._*|.localized|.AppleDouble|__MACOSX|.fseventsd|"
		       ".Spotlight-V100|Thumbs.db|desktop.ini|*:Zone.Identifier|.directory|@eaDir)",
		       name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}
