/* Stands in for this folder in a build without libotf2. */
#include "cli/base/message.h"
#include "cli/formats/export.h"

int otf2_export(struct export_job *job)
{
	(void)job;
	return fail(NULL, "this ovnitrace was built without libotf2; install version 3 of it "
			  "with its headers, and build again");
}
