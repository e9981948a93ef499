#include "cli/analysis/path/graph.h"

#include "cli/analysis/classify.h"
#include "cli/base/memory.h"

/* Each fold takes the slices that the one before left, so a link may come this late. */
enum { SLICES_PER_FOLD = 1 << 14 };
/* An interrupted wait is taken up again within so many slices, and for so long, if at all. */
enum { RETRY_SLICES = 8, RETRY_NS = 1000000 };
/* The slices in which a lock's earlier timeouts are looked for. */
enum { LOCK_TRIES = 64 };
/* What a call that cannot block may take of its own. */
enum { QUICK_CALL_NS = 50000 };

struct slice {
	struct doing doing;
	int64_t end_ns, sampled_ns;
	/* Who ended this wait, and when; NULL if nobody is known to have. */
	const struct thread *waker;
	int64_t woken_ns;
	/* The link is a signal's, which need not be what it waited for. */
	bool is_interrupted;
	/* During a fold: how many paths reach its end, and the trail from there if several do. */
	size_t visits;
	struct trail *trail;
};

struct strand {
	/* The thread is gone before the graph if the trace proves unreadable. */
	const struct thread *thread;
	size_t thread_index;
	/* The path to where its slices start. */
	struct trail *trail;
	int64_t start_ns;
	struct slice *slices;
	size_t slice_count;
	bool has_ended;
	/* During a fold: the slices that it takes, and the path to their end. */
	size_t folded_count;
	struct trail *next_trail;
};

/* A time in a strand: in the last of its first `count` slices, or before them all. */
struct position {
	struct strand *strand;
	size_t count;
	int64_t clock_ns;
};

static struct strand *strand_of(const struct graph *graph, const struct thread *thread)
{
	return thread && thread->index < graph->thread_count ? graph->strands[thread->index] : NULL;
}

static int64_t end_of_first(const struct strand *strand, size_t count)
{
	return count ? strand->slices[count - 1].end_ns : strand->start_ns;
}

static size_t count_until(const struct strand *strand, int64_t clock_ns)
{
	size_t low = 0, high = strand->slice_count;
	/* Most questions are about the last slice or two. */
	if (high > 2 && strand->slices[high - 3].end_ns <= clock_ns)
		low = high - 2;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (strand->slices[middle].end_ns <= clock_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct position locate(struct strand *strand, int64_t clock_ns)
{
	size_t count = count_until(strand, clock_ns);
	int64_t end_ns = end_of_first(strand, count);
	if (clock_ns > end_ns && count < strand->slice_count)
		return (struct position){strand, count + 1, clock_ns};
	return (struct position){strand, count, end_ns};
}

static struct slice *slice_at(struct position at)
{
	return &at.strand->slices[at.count - 1];
}

/* Whether the thread went back to the same wait, and that has no known cause. */
static bool waits_on_unexplained(struct position at)
{
	const struct slice *first = slice_at(at);
	size_t end = MIN(at.count + RETRY_SLICES, at.strand->slice_count);
	for (const struct slice *next = first + 1; next < at.strand->slices + end; next++)
		if (next->doing.kind != STEP_COMPUTING &&
		    next->doing.site.address == first->doing.site.address &&
		    next->doing.site.call == first->doing.site.call)
			return next->doing.kind == STEP_UNEXPLAINED && !next->waker &&
			       next->end_ns - next[-1].end_ns >= RETRY_NS;
	return false;
}

/* Where the path comes from; `at` is in a slice. */
static struct position step_back(const struct graph *graph, struct position at)
{
	const struct slice *slice = slice_at(at);
	struct strand *waker = strand_of(graph, slice->waker);
	if (waker && slice->woken_ns < at.clock_ns &&
	    !(slice->is_interrupted && waits_on_unexplained(at))) {
		struct position there = locate(waker, slice->woken_ns);
		if (there.clock_ns <= at.clock_ns)
			return there;
	}
	return (struct position){at.strand, at.count - 1, end_of_first(at.strand, at.count - 1)};
}

/* A thread may wait for a lock several times before it gets it. */
static int64_t first_try_ns(struct position at)
{
	uint64_t lock = slice_at(at)->doing.lock;
	int64_t start_ns = end_of_first(at.strand, at.count - 1);
	for (size_t tries = 0; lock && tries < LOCK_TRIES && --at.count; tries++) {
		const struct slice *slice = slice_at(at);
		int64_t from_ns = end_of_first(at.strand, at.count - 1);
		if (slice->doing.lock == lock && slice->doing.kind == STEP_SLEEP)
			start_ns = from_ns;
		else if (slice->doing.lock || start_ns - from_ns > RETRY_NS)
			break;
	}
	return start_ns;
}

/* Along a queue at a lock, each waiter counts only from when the one before it got the lock.
 * Nor is the lock to blame while its holder waited for the work that all were after. */
static int64_t held_up_since(struct position at, struct position from)
{
	int64_t start_ns = first_try_ns(at);
	const struct doing *waiter = &slice_at(at)->doing;
	for (; waiter->lock && from.count && slice_at(from)->end_ns > start_ns; from.count--) {
		const struct slice *held = slice_at(from);
		if (held->end_ns > from.clock_ns ||
		    (!held->waker && held->doing.kind != STEP_UNEXPLAINED))
			continue;
		if (held->doing.lock || (waiter->traits & DOING_QUEUES && held->doing.site.call &&
					 is_wait_for_work(&held->doing.site, held->doing.file)))
			return held->end_ns;
		if (held->waker)
			break;
	}
	return start_ns;
}

/* A call that wakes another thread often loses the CPU to it. That is the price of the
 * computing before the call, not of the call. */
static void add_lost_cpu(struct graph *graph, struct trail *trail, struct share *part)
{
	struct share lost = *part;
	lost.doing.kind = STEP_COMPUTING;
	lost.ns -= QUICK_CALL_NS;
	lost.longest.start_ns += QUICK_CALL_NS;
	trail_add(&graph->trails, trail, &lost);
	part->ns = QUICK_CALL_NS;
	part->longest.end_ns = lost.longest.start_ns;
}

static void add_step(struct graph *graph, struct trail *trail, struct position at,
		     struct position from)
{
	const struct slice *slice = slice_at(at);
	struct share part = {slice->doing, at.clock_ns - from.clock_ns, 1,
			     at.clock_ns == slice->end_ns ? slice->sampled_ns : 0,
			     .longest = {from.clock_ns, at.clock_ns}};
	bool is_woken = from.strand != at.strand;
	if (!is_woken && part.doing.traits & DOING_CANNOT_BLOCK && part.ns > QUICK_CALL_NS)
		add_lost_cpu(graph, trail, &part);
	/* A sleep lasts its time, whatever happens meanwhile. */
	if (is_woken && part.doing.kind != STEP_SLEEP && part.doing.kind != STEP_STARTUP)
		part.doing.kind = STEP_HANDOVER;
	trail_add(&graph->trails, trail, &part);
	if (!is_woken)
		return;
	part.doing.kind = SHARE_HELD_UP;
	part.longest.start_ns = held_up_since(at, from);
	part.ns = span_ns(part.longest);
	part.other = slice->waker;
	trail_add(&graph->trails, trail, &part);
}

static struct position folded_end(struct strand *strand)
{
	return (struct position){strand, strand->folded_count,
				 end_of_first(strand, strand->folded_count)};
}

static void count_visits(const struct graph *graph, struct position at)
{
	for (; at.count; at = step_back(graph, at))
		if (at.clock_ns == slice_at(at)->end_ns && slice_at(at)->visits++)
			return;
}

/* Returns a reference. A new trail starts wherever paths part, so each slice is added once. */
static struct trail *trail_to(struct graph *graph, struct position at)
{
	struct trail head = {0}, *trail = &head, *rest = NULL;
	while (at.count) {
		struct slice *slice = slice_at(at);
		bool is_fork = at.clock_ns == slice->end_ns && slice->visits > 1;
		if (is_fork && (rest = slice->trail))
			break;
		if (is_fork || trail == &head) {
			trail_turn(trail);
			trail->before = trail_new(&graph->trails);
			trail = trail->before;
			slice->trail = is_fork ? trail : NULL;
		}
		struct position from = step_back(graph, at);
		add_step(graph, trail, at, from);
		at = from;
	}
	trail_turn(trail);
	trail->before = trail_hold(rest ? rest : at.strand->trail);
	return head.before;
}

static void forget(struct graph *graph, struct strand *strand)
{
	graph->strands[strand->thread_index] = NULL;
	trail_release(&graph->trails, strand->trail);
	free(strand->slices);
	free(strand);
}

static void drop_folded(struct graph *graph, struct strand *strand)
{
	trail_release(&graph->trails, strand->trail);
	strand->trail = strand->next_trail;
	if (!strand->folded_count)
		return;
	struct slice *slices = strand->slices;
	size_t count = strand->slice_count;
	strand->start_ns = end_of_first(strand, strand->folded_count);
	strand->slices = NULL;
	strand->slice_count = 0;
	if (count > strand->folded_count) {
		count -= strand->folded_count;
		(void)ARRAY_AT(strand->slices, strand->slice_count, count - 1);
		memcpy(strand->slices, slices + strand->folded_count, count * sizeof *slices);
	}
	free(slices);
}

/* A thread that ended a whole window ago has woken all that it will. */
static bool may_matter(const struct graph *graph, const struct strand *strand)
{
	return !strand->has_ended || strand->thread->end_ns >= graph->previous_fold_ns;
}

static void tidy(struct graph *graph)
{
	do {
		trails_begin_round(&graph->trails);
		trail_tidy(&graph->trails, graph->whole);
		for (size_t i = 0; i < graph->kept_count; i++)
			trail_tidy(&graph->trails, graph->kept[i]->trail);
	} while (graph->trails.is_thinning);
}

static void fold(struct graph *graph, int64_t now_ns)
{
	struct strand **kept = graph->kept;
	for (size_t i = 0; i < graph->kept_count; i++) {
		kept[i]->folded_count = count_until(kept[i], graph->fold_ns);
		count_visits(graph, folded_end(kept[i]));
	}
	for (size_t i = 0; i < graph->kept_count; i++)
		kept[i]->next_trail = trail_to(graph, folded_end(kept[i]));
	size_t count = 0;
	for (size_t i = 0; i < graph->kept_count; i++) {
		drop_folded(graph, kept[i]);
		if (may_matter(graph, kept[i]))
			kept[count++] = kept[i];
		else
			forget(graph, kept[i]);
	}
	graph->kept_count = count;
	tidy(graph);
	graph->previous_fold_ns = graph->fold_ns;
	graph->fold_ns = now_ns;
	graph->slice_count = 0;
}

void graph_add(struct graph *graph, const struct doing *doing, int64_t end_ns, int64_t sampled_ns)
{
	struct strand *strand = strand_of(graph, doing->thread);
	if (!strand)
		return;
	ARRAY_APPEND(strand->slices, strand->slice_count,
		     (struct slice){*doing, end_ns, .sampled_ns = sampled_ns});
	if (++graph->slice_count >= MAX(SLICES_PER_FOLD, graph->kept_count / 2))
		fold(graph, MAX(end_ns, graph->fold_ns));
}

void graph_begin_thread(struct graph *graph, const struct thread *thread)
{
	struct strand *strand = allocate(sizeof *strand);
	strand->thread = thread;
	strand->thread_index = thread->index;
	strand->start_ns = thread->start_ns;
	*ARRAY_AT(graph->strands, graph->thread_count, thread->index) = strand;
	ARRAY_APPEND(graph->kept, graph->kept_count, strand);
	graph_add(graph, &(struct doing){thread, {.image = thread->image}, .kind = STEP_STARTUP},
		  thread->start_ns, 0);
}

void graph_link(struct graph *graph, const struct link *link)
{
	struct strand *strand = strand_of(graph, link->to);
	if (!strand)
		return;
	size_t index = count_until(strand, link->to_ns - 1);
	bool creates = link->kind == LINK_CREATE;
	/* Of those that end together, only the first has any length. */
	if (index == strand->slice_count ||
	    (creates && strand->slices[index].end_ns != link->to_ns))
		return;
	struct slice *slice = &strand->slices[index];
	int64_t start_ns = end_of_first(strand, index);
	/* A loop of MPI's tests is one wait, of which the slice is only the last. */
	enum call_effect effect = slice->doing.site.effect;
	if (effect == EFFECT_RECEIVE || effect == EFFECT_PROBE || effect == EFFECT_REMOTE)
		start_ns = MIN(start_ns, link->to_ns - link->waited_ns);
	if (!creates && (link->from_ns < start_ns || !slice->doing.site.call ||
			 slice->doing.kind == STEP_COMPUTING ||
			 (slice->waker && link->from_ns < slice->woken_ns)))
		return;
	/* A wait inside another call ends that one only if it waits too. */
	if (slice->end_ns != link->to_ns && slice->doing.kind != STEP_UNEXPLAINED)
		return;
	slice->waker = link->from;
	slice->is_interrupted =
		link->kind == LINK_SIGNAL ||
		(link->kind == LINK_EXIT && slice->doing.site.effect != EFFECT_WAIT_CHILD);
	/* Each link leads back in time, so that no path has a cycle. */
	slice->woken_ns = MIN(link->from_ns, slice->end_ns - 1);
}

void graph_end_thread(struct graph *graph, const struct thread *thread)
{
	struct strand *strand = strand_of(graph, thread);
	if (strand)
		strand->has_ended = true;
}

const struct thread **graph_living_threads(const struct graph *graph, const struct process *process,
					   size_t *count)
{
	const struct thread **threads = NULL;
	*count = 0;
	for (size_t i = 0; i < graph->kept_count; i++)
		if (!graph->kept[i]->has_ended && graph->kept[i]->thread->process == process)
			ARRAY_APPEND(threads, *count, graph->kept[i]->thread);
	return threads;
}

void graph_end_run(struct graph *graph, const struct thread *last)
{
	struct strand *strand = strand_of(graph, last);
	struct trail *trail = NULL;
	if (strand) {
		strand->folded_count = strand->slice_count;
		trail = trail_to(graph, folded_end(strand));
	}
	while (graph->kept_count)
		forget(graph, graph->kept[--graph->kept_count]);
	if (!trail)
		return;
	/* Nobody else holds any of it now, so tidying makes it one trail. */
	struct trail *first = trail;
	while (first->before)
		first = first->before;
	first->before = graph->whole;
	graph->whole = trail;
	tidy(graph);
}

void graph_free(struct graph *graph)
{
	while (graph->kept_count)
		forget(graph, graph->kept[--graph->kept_count]);
	trail_release(&graph->trails, graph->whole);
	table_clear(&graph->trails.images, NULL);
	free(graph->kept);
	free(graph->strands);
}
