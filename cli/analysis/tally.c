#include "cli/analysis/tally.h"

#include "cli/base/memory.h"

/* The space-saving rule: a newcomer takes the lightest entry, and its weight. */
static struct tally_entry *entry_for(struct tally *tally, const void *object, uint64_t number)
{
	struct tally_entry *lightest = tally->entries;
	for (struct tally_entry *entry = tally->entries; entry < tally->entries + TALLY_SIZE;
	     entry++) {
		if (entry->number == number && entry->object == object && entry->count)
			return entry;
		if (!entry->count || entry->weight < lightest->weight)
			lightest = entry;
		if (!entry->count)
			break;
	}
	*lightest = (struct tally_entry){object, number, .weight = lightest->weight};
	return lightest;
}

/* A majority vote, weighted by time, in which a site with a stack beats any without:
 * the address of a call inside stdio or std::mutex says little. */
static void vote(struct tally_entry *entry, const struct site *site, int64_t ns)
{
	if (entry->site.stack && !site->stack)
		return;
	if (entry->site.address == site->address && entry->site.stack == site->stack &&
	    entry->site.call && site_successor(&entry->site) == site_successor(site)) {
		entry->site_lead += ns;
	} else if (ns >= entry->site_lead || (site->stack && !entry->site.stack)) {
		entry->site_lead = ns > entry->site_lead ? ns - entry->site_lead : ns;
		entry->site = *site;
	} else {
		entry->site_lead -= ns;
	}
}

const struct tally_entry *tally_add(struct tally *tally, const void *object, uint64_t number,
				    int64_t ns, const struct site *site)
{
	struct tally_entry *entry = entry_for(tally, object, number);
	entry->count++;
	entry->ns += ns;
	entry->weight += ns;
	if (site)
		vote(entry, site, ns);
	return entry;
}

void tally_add_call(struct tally *tally, const struct call *call, int64_t ns)
{
	struct site site = site_of(call);
	tally_add(tally, site_successor(&site), call->site, ns, &site);
}

void tally_merge(struct tally *into, const struct tally *from)
{
	TALLY_FOR_EACH (source, from) {
		struct tally_entry *entry = entry_for(into, source->object, source->number);
		entry->count += source->count;
		entry->ns += source->ns;
		entry->weight += source->ns;
		vote(entry, &source->site, source->ns);
	}
}

int64_t tally_ns(const struct tally *tally)
{
	int64_t ns = 0;
	TALLY_FOR_EACH (entry, tally)
		ns += entry->weight;
	return ns;
}

static int longest_first(const void *left, const void *right)
{
	const struct tally_entry *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: COMPARE(b->count, a->count);
}

struct tally tally_sorted(const struct tally *tally)
{
	struct tally sorted = *tally;
	qsort(sorted.entries, TALLY_SIZE, sizeof *sorted.entries, longest_first);
	return sorted;
}

const struct place *tally_place(const struct tally *tally)
{
	struct tally sorted = tally_sorted(tally);
	return site_place(&sorted.entries[0].site);
}
