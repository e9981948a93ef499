#include "cli/base/stamp.h"
#include "cli/base/litter.h"

#include <ftw.h>
#include <stdint.h>
#include <sys/xattr.h>

/* Holds the output's fingerprint. Where a file system has no such attributes,
 * an earlier output is not recognised, and so is never replaced. */
#define STAMP_ATTRIBUTE "user.ovnitrace.output"

static uint64_t fingerprint_sum;

static int fingerprint_entry(const char *path, const struct stat *status, int kind, struct FTW *at)
{
	(void)kind;
	if (at->level > 0 && name_is_litter(path + at->base))
		return FTW_SKIP_SUBTREE;
	uint64_t hash = 0;
	if (!S_ISDIR(status->st_mode))
		hash = (uint64_t)status->st_mtim.tv_sec * 1000000000 +
		       (uint64_t)status->st_mtim.tv_nsec + ((uint64_t)status->st_size << 24);
	for (const char *letter = path + at->base; at->level > 0 && *letter; letter++)
		hash = (hash ^ (unsigned char)*letter) * 0x100000001b3;
	fingerprint_sum += hash;
	return FTW_CONTINUE;
}

/* Changes when any file below `path` is written, added, renamed or removed. */
static bool fingerprint(const char *path, uint64_t *sum)
{
	fingerprint_sum = 0;
	bool is_whole = nftw(path, fingerprint_entry, 8, FTW_PHYS | FTW_ACTIONRETVAL) == 0;
	*sum = fingerprint_sum;
	return is_whole;
}

void stamp_put(const char *path)
{
	uint64_t stamp;
	if (fingerprint(path, &stamp))
		setxattr(path, STAMP_ATTRIBUTE, &stamp, sizeof stamp, 0);
}

bool stamp_allows_replacing(const char *path)
{
	uint64_t sum, stamp;
	if (!fingerprint(path, &sum))
		return false;
	return sum == 0 || (getxattr(path, STAMP_ATTRIBUTE, &stamp, sizeof stamp) == sizeof stamp &&
			    stamp == sum);
}
