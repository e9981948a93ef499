/* A stretch of a path, reduced to what its time went into. Paths that share their past
 * share its trails, so they form a tree. */
#pragma once

#include "cli/analysis/path/path.h"
#include "cli/base/span.h"
#include "cli/base/table.h"

/* Beside the kinds of steps: a wait that the path went round, through the thread that ended
 * it. It is no part of the path's length. */
enum { SHARE_HELD_UP = STEP_KIND_COUNT };

enum doing_trait {
	/* The call had nothing to wait for, so if it was slow, the thread had lost its CPU. */
	DOING_CANNOT_BLOCK = 1,
	/* A wait for a lock whose holder may be waiting for work on behalf of all. */
	DOING_QUEUES = 2,
};

/* What a thread did. It is compared byte by byte, and has no padding. */
struct doing {
	/* NULL where a trail has too many to tell apart. */
	const struct thread *thread;
	/* Of its call. For computing, that of a sample, of the next call, or only an image. */
	struct site site;
	const struct file *file;
	/* Of the lock that it waited for; else 0. */
	uint64_t lock;
	int32_t kind;
	/* Bits of enum doing_trait. */
	uint32_t traits;
};

struct share {
	struct doing doing;
	int64_t ns;
	uint64_t count;
	/* The CPU time that its samples stand for. */
	int64_t sampled_ns;
	/* Its longest part, and the thread that ended that if it was held up. */
	struct time_span longest;
	const struct thread *other;
	/* Set when the steps are made. */
	struct path_step *step;
};

struct trail_segment {
	/* Of its longest part, which lasted `lead_ns`. */
	struct doing doing;
	struct time_span span;
	int64_t lead_ns;
};

struct trail {
	/* Holds a reference. */
	struct trail *before;
	size_t references;
	/* struct share by struct doing. */
	struct table shares;
	struct trail_segment *segments;
	size_t segment_count;
	uint64_t tidied_round;
};

/* What all trails share. A zeroed struct is ready. */
struct trails {
	size_t count, segment_count;
	/* A shorter segment is joined with its neighbour. */
	int64_t resolution_ns;
	/* By path: the image that stands for all of them. */
	struct table images;
	uint64_t round;
	bool is_thinning;
};

/* The caller holds it. */
struct trail *trail_new(struct trails *trails);
/* Both take NULL. */
struct trail *trail_hold(struct trail *trail);
void trail_release(struct trails *trails, struct trail *trail);

/* Time is added from the latest to the earliest, and then the trail is turned. */
void trail_add(struct trails *trails, struct trail *trail, const struct share *part);
void trail_turn(struct trail *trail);
/* Adds a later trail's shares and segments. */
void trail_append(struct trails *trails, struct trail *trail, const struct trail *later);
/* Also finds what was merged for lack of room. NULL if there is none. */
struct share *trail_find(struct trails *trails, const struct trail *trail, struct doing doing);

/* A round of tidying joins each trail with those before it that nobody else holds, and
 * keeps their size bounded. */
void trails_begin_round(struct trails *trails);
void trail_tidy(struct trails *trails, struct trail *trail);
