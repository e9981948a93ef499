#include "cli/analysis/contention.h"

#include "cli/base/memory.h"

/* At this many, the half with the least waiting is merged by call site. */
enum { LOCK_LIMIT = 8192 };

/* Compilers name the lock after the section; clang adds ".var". NULL for the unnamed
 * section, and where symbols are missing. */
static char *critical_name(const char *symbol)
{
	static const char prefix[] = "gomp_critical_user_";
	const char *name = symbol ? strstr(symbol, prefix) : NULL;
	int length = name ? (int)strcspn(name += strlen(prefix), ".") : 0;
	return length ? format_string("critical(%.*s)", length, name) : NULL;
}

char *variable_name(const struct site *site, uint64_t address)
{
	if (!site->image)
		return NULL;
	const struct place *place = site_data(site, address);
	if (!place->module)
		return NULL;
	if (site->call && !strcmp(site->call, call_table[CALL_omp_critical].name))
		return critical_name(place->symbol);
	return format_string("%s%s", place->symbol ? "" : "the variable at ", place->text);
}

static void merge(struct lock_totals *into, const struct lock_totals *from)
{
	into->address = 0;
	into->lock_count += from->lock_count;
	into->waits += from->waits;
	into->wait_ns += from->wait_ns;
	into->unfinished_ns += from->unfinished_ns;
	into->max_ns = MAX(from->max_ns, into->max_ns);
	into->first_ns = MIN(from->first_ns, into->first_ns);
	into->last_ns = MAX(from->last_ns, into->last_ns);
	tally_merge(&into->wait_sites, &from->wait_sites);
	tally_merge(&into->release_sites, &from->release_sites);
	tally_merge(&into->waiters, &from->waiters);
	tally_merge(&into->holders, &from->holders);
	tally_merge(&into->meanwhile, &from->meanwhile);
}

static void free_lock(void *object)
{
	struct lock_totals *lock = object;
	free(lock->name);
	free(lock);
}

/* Locks with one name become one. A minor lock loses its process and symbol, so
 * that the names are no more than the call sites. */
static void name_lock(struct contention *contention, struct lock_totals *lock, bool is_minor)
{
	struct tally sites = tally_sorted(&lock->wait_sites);
	const struct site *site = &sites.entries[0].site;
	if (!lock->name) {
		char *symbol = is_minor ? NULL : variable_name(site, lock->address);
		lock->name =
			symbol ? symbol
			       : format_string("lock taken in %s", place_text(site_place(site)));
	}
	if (is_minor)
		lock->process = NULL;
	char *key = format_string("%p %s", (const void *)lock->process, lock->name);
	void **slot = table_slot_bytes(&contention->named, key, strlen(key));
	free(key);
	if (*slot) {
		merge(*slot, lock);
		free_lock(lock);
	} else {
		*slot = lock;
	}
}

static int by_duration(const void *left, const void *right)
{
	return COMPARE(*(const int64_t *)left, *(const int64_t *)right);
}

static void merge_minor_locks(struct contention *contention)
{
	struct table old = contention->locks;
	int64_t *waits = allocate_array(old.count, sizeof *waits);
	for (size_t i = 0; i < old.count; i++)
		waits[i] = ((struct lock_totals *)old.entries[i].value)->wait_ns;
	qsort(waits, old.count, sizeof *waits, by_duration);
	contention->locks = (struct table){0};
	TABLE_FOR_EACH (entry, &old) {
		struct lock_totals *lock = entry->value;
		if (lock->wait_ns <= waits[old.count / 2])
			name_lock(contention, lock, true);
		else
			*table_slot_bytes(&contention->locks, entry->key, entry->key_size) = lock;
	}
	free(waits);
	table_clear(&old, NULL);
}

static struct lock_totals *lock_of(struct contention *contention, const struct call *call)
{
	if (contention->locks.count == LOCK_LIMIT)
		merge_minor_locks(contention);
	/* A file is the same lock for every process. */
	bool is_file = call->effect == EFFECT_FILE_LOCK;
	uint64_t address = is_file ? 0 : fields_number(call->fields, FIELD_ADDRESS, 0);
	uint64_t key[] = {is_file ? (uintptr_t)call->file : (uintptr_t)call->image, address};
	struct lock_totals *lock =
		table_object_bytes(&contention->locks, key, sizeof key, sizeof *lock);
	if (lock->lock_count)
		return lock;
	lock->lock_count = 1;
	lock->address = address;
	lock->process = is_file ? NULL : call->thread->process;
	lock->first_ns = call->start_ns;
	if (is_file)
		lock->name = copy_string(call->file ? call->file->name : "a file");
	return lock;
}

static int64_t overlap_ns(int64_t start_ns, int64_t end_ns, int64_t from_ns, int64_t to_ns)
{
	int64_t ns = MIN(end_ns, to_ns) - MAX(start_ns, from_ns);
	return MAX(ns, 0);
}

static void add_meanwhile(struct lock_totals *lock, const struct site *site,
			  const struct file *file, double ns)
{
	if (ns >= 1)
		tally_add(&lock->meanwhile, file, (uintptr_t)site->call, (int64_t)ns, site);
}

/* Looks back over the holder's calls, from its release of the lock to the start
 * of the wait. If it made more than are kept, the kept ones stand for all.
 * Returns whether the release was among them. */
static bool add_holder_history(struct lock_totals *lock, const struct live_thread *holder,
			       int64_t from_ns, int64_t to_ns)
{
	const struct past_call *calls[HISTORY_SIZE];
	size_t count = 0;
	int64_t known_from_ns = from_ns;
	bool is_released = false;
	for (uint64_t at = holder->history_count; at > 0; at--) {
		const struct past_call *past = &holder->history[(at - 1) & holder->history_mask];
		if (past->end_ns < from_ns)
			break;
		if (!is_released && past->effect == EFFECT_UNLOCK && past->lock == lock->address) {
			is_released = true;
			to_ns = past->start_ns;
			tally_add(&lock->release_sites, site_successor(&past->site),
				  past->site.address, overlap_ns(from_ns, to_ns, from_ns, to_ns),
				  &past->site);
		}
		calls[count++] = past;
		if (count > holder->history_mask) {
			known_from_ns = MAX(past->start_ns, from_ns);
			break;
		}
	}
	if (to_ns <= known_from_ns)
		return is_released;

	double scale = share_of(to_ns - from_ns, to_ns - known_from_ns);
	int64_t between_ns = to_ns - known_from_ns;
	for (size_t i = 0; i < count; i++) {
		int64_t ns = overlap_ns(calls[i]->start_ns, calls[i]->end_ns, known_from_ns, to_ns);
		between_ns -= ns;
		/* While it took or released this very lock, it was not the holder. */
		if (calls[i]->lock != lock->address)
			add_meanwhile(lock, &calls[i]->site, calls[i]->file, (double)ns * scale);
	}
	/* Which lock an open call is for, only its end tells. */
	int64_t open_ns =
		holder->open_name ? overlap_ns(holder->open_ns, to_ns, known_from_ns, to_ns) : 0;
	if (!takes_or_releases_lock(holder->open_effect))
		add_meanwhile(lock, &(struct site){.call = holder->open_name}, NULL,
			      (double)open_ns * scale);
	add_meanwhile(lock, &(struct site){0}, NULL, (double)(between_ns - open_ns) * scale);
	return is_released;
}

void contention_add(struct contention *contention, const struct analysis *analysis,
		    const struct call *call)
{
	struct lock_totals *lock = lock_of(contention, call);
	int64_t ns = call->self_ns;
	lock->waits++;
	lock->wait_ns += ns;
	lock->unfinished_ns += call->outcome == OUTCOME_UNFINISHED ? ns : 0;
	lock->max_ns = MAX(ns, lock->max_ns);
	lock->first_ns = MIN(call->start_ns, lock->first_ns);
	lock->last_ns = call->end_ns;
	tally_add_call(&lock->wait_sites, call, ns);
	tally_add(&lock->waiters, call->thread, 0, ns, NULL);

	const struct thread *holder = call->partner;
	if (!holder)
		return;
	tally_add(&lock->holders, holder, 0, ns, NULL);
	if (holder == call->thread || holder->index >= analysis->pass->thread_count)
		return;
	const struct live_thread *live = totals_of_thread(analysis, holder)->live;
	if (!live || add_holder_history(lock, live, call->start_ns, call->end_ns) ||
	    !live->open_name || live->open_effect != EFFECT_UNLOCK)
		return;
	/* The waiter that it woke has taken its CPU, so the unlock has yet to end. */
	int64_t *owed_ns = table_object(&contention->unlocking, holder->index, sizeof *owed_ns);
	*owed_ns += overlap_ns(call->start_ns, call->end_ns, call->start_ns, live->open_ns);
}

void contention_add_unlock(struct contention *contention, const struct call *call)
{
	int64_t *owed_ns = table_remove(&contention->unlocking, call->thread->index);
	if (!owed_ns)
		return;
	uint64_t key[] = {(uintptr_t)call->image, fields_number(call->fields, FIELD_ADDRESS, 0)};
	struct lock_totals *lock = table_get_bytes(&contention->locks, key, sizeof key);
	if (lock)
		tally_add_call(&lock->release_sites, call, *owed_ns);
	free(owed_ns);
}

void contention_finish(struct contention *contention)
{
	TABLE_FOR_EACH (entry, &contention->locks)
		name_lock(contention, entry->value, false);
	table_clear(&contention->locks, NULL);
}

void contention_free(struct contention *contention)
{
	table_clear(&contention->locks, free_lock);
	table_clear(&contention->named, free_lock);
	table_clear(&contention->unlocking, free);
}
