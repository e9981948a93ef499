#include "cli/analysis/path/trail.h"

#include "cli/base/memory.h"

/* Of one trail, and of all trails. */
enum { SHARE_LIMIT = 1 << 13, SEGMENT_LIMIT = 1 << 15 };
/* Each trail adds to the latter, since no resolution joins the segments of two. */
enum { SEGMENTS_PER_TRAIL = 4 };

enum { FIRST_RESOLUTION_NS = 10000, COARSENESS_LIMIT = 3 };

struct trail *trail_new(struct trails *trails)
{
	trails->count++;
	struct trail *trail = allocate(sizeof *trail);
	trail->references = 1;
	return trail;
}

struct trail *trail_hold(struct trail *trail)
{
	if (trail)
		trail->references++;
	return trail;
}

static void empty(struct trails *trails, struct trail *trail)
{
	trails->count--;
	trails->segment_count -= trail->segment_count;
	table_clear(&trail->shares, free);
	free(trail->segments);
}

void trail_release(struct trails *trails, struct trail *trail)
{
	while (trail && --trail->references == 0) {
		struct trail *before = trail->before;
		empty(trails, trail);
		free(trail);
		trail = before;
	}
}

static void add_share(struct table *shares, struct doing doing, const struct share *part)
{
	struct share *share = table_object_bytes(shares, &doing, sizeof doing, sizeof *share);
	if (!share->count || span_ns(part->longest) > span_ns(share->longest)) {
		share->doing = doing;
		share->longest = part->longest;
		share->other = part->other;
	}
	share->ns += part->ns;
	share->count += part->count;
	share->sampled_ns += part->sampled_ns;
}

static bool are_one(const struct trails *trails, const struct trail_segment *a,
		    const struct trail_segment *b)
{
	/* Only runs have time between them. */
	struct time_span common = span_common(a->span, b->span);
	int64_t gap_ns = span_ns((struct time_span){common.end_ns, common.start_ns});
	return MAX(gap_ns, MAX(span_ns(a->span), span_ns(b->span))) < trails->resolution_ns ||
	       (!gap_ns && memcmp(&a->doing, &b->doing, sizeof a->doing) == 0);
}

/* `next` lies on either side of the trail's last segment. */
static void add_segment(struct trails *trails, struct trail *trail, struct trail_segment next)
{
	struct trail_segment *last =
		trail->segment_count ? &trail->segments[trail->segment_count - 1] : NULL;
	if (!last || !are_one(trails, last, &next)) {
		ARRAY_APPEND(trail->segments, trail->segment_count, next);
		trails->segment_count++;
		return;
	}
	last->span = span_around(last->span, next.span);
	if (next.lead_ns > last->lead_ns) {
		last->doing = next.doing;
		last->lead_ns = next.lead_ns;
	}
}

void trail_add(struct trails *trails, struct trail *trail, const struct share *part)
{
	if (part->ns <= 0 && !part->sampled_ns)
		return;
	add_share(&trail->shares, part->doing, part);
	if (part->ns && part->doing.kind != SHARE_HELD_UP)
		add_segment(trails, trail,
			    (struct trail_segment){part->doing, part->longest, part->ns});
}

void trail_turn(struct trail *trail)
{
	for (size_t i = 0, j = trail->segment_count; i + 1 < j; i++) {
		struct trail_segment first = trail->segments[i];
		trail->segments[i] = trail->segments[--j];
		trail->segments[j] = first;
	}
}

/* First without its file and lock, then its thread, and then its line and process. */
static struct doing coarsened(struct trails *trails, struct doing doing, int coarseness)
{
	if (coarseness >= 1) {
		doing.file = NULL;
		doing.lock = 0;
	}
	if (coarseness >= 2)
		doing.thread = NULL;
	if (coarseness >= 3) {
		void **image = table_slot(&trails->images, (uintptr_t)doing.site.image->path);
		*image = *image ?: (void *)doing.site.image;
		doing.site =
			(struct site){*image, .call = doing.site.call, .effect = doing.site.effect};
	}
	return doing;
}

/* Merges the shares that are too small to matter. */
static void bound_shares(struct trails *trails, struct trail *trail)
{
	if (trail->shares.count <= SHARE_LIMIT)
		return;
	int64_t least_ns = 0;
	TABLE_FOR_EACH (entry, &trail->shares)
		least_ns += ((struct share *)entry->value)->ns / (SHARE_LIMIT / 8) + 1;
	for (int coarseness = 1;
	     coarseness <= COARSENESS_LIMIT && trail->shares.count > SHARE_LIMIT / 2;
	     coarseness++) {
		struct table merged = {0};
		TABLE_FOR_EACH (entry, &trail->shares) {
			const struct share *share = entry->value;
			bool is_small = MAX(share->ns, share->sampled_ns) < least_ns;
			add_share(&merged,
				  coarsened(trails, share->doing, is_small ? coarseness : 0),
				  share);
		}
		table_clear(&trail->shares, free);
		trail->shares = merged;
	}
}

struct share *trail_find(struct trails *trails, const struct trail *trail, struct doing doing)
{
	struct share *share = NULL;
	for (int coarseness = 0; !share && coarseness <= COARSENESS_LIMIT; coarseness++) {
		doing = coarsened(trails, doing, coarseness);
		share = table_get_bytes(&trail->shares, &doing, sizeof doing);
	}
	return share;
}

void trail_append(struct trails *trails, struct trail *trail, const struct trail *later)
{
	TABLE_FOR_EACH (entry, &later->shares) {
		const struct share *share = entry->value;
		add_share(&trail->shares, share->doing, share);
	}
	for (size_t i = 0; i < later->segment_count; i++)
		add_segment(trails, trail, later->segments[i]);
	bound_shares(trails, trail);
}

void trails_begin_round(struct trails *trails)
{
	trails->round++;
	trails->is_thinning =
		trails->segment_count > SEGMENT_LIMIT + SEGMENTS_PER_TRAIL * trails->count &&
		trails->resolution_ns < INT64_MAX / 4;
	if (trails->is_thinning)
		trails->resolution_ns = MAX(2 * trails->resolution_ns, FIRST_RESOLUTION_NS);
}

static void thin(struct trails *trails, struct trail *trail)
{
	struct trail_segment *segments = trail->segments;
	size_t count = trail->segment_count;
	trails->segment_count -= count;
	trail->segments = NULL;
	trail->segment_count = 0;
	for (size_t i = 0; i < count; i++)
		add_segment(trails, trail, segments[i]);
	free(segments);
}

/* From the earliest on, so that each is copied once. Their links are turned for that. */
static void join_unshared(struct trails *trails, struct trail *trail)
{
	struct trail *first = trail, *later = NULL;
	while (first->before && first->before->references == 1) {
		struct trail *before = first->before;
		first->before = later;
		later = first;
		first = before;
	}
	if (first == trail)
		return;
	for (struct trail *next; later; later = next) {
		next = later->before;
		trail_append(trails, first, later);
		empty(trails, later);
		if (later != trail)
			free(later);
	}
	trail->before = first->before;
	trail->shares = first->shares;
	trail->segments = first->segments;
	trail->segment_count = first->segment_count;
	free(first);
}

void trail_tidy(struct trails *trails, struct trail *trail)
{
	for (; trail && trail->tidied_round != trails->round; trail = trail->before) {
		join_unshared(trails, trail);
		trail->tidied_round = trails->round;
		if (trails->is_thinning)
			thin(trails, trail);
	}
}
