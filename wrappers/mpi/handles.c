#include "wrappers/mpi/handles.h"

#include "preload/core/registry.h"
#include "wrappers/mpi/memory.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15

enum { FIRST_BUCKET_COUNT = 64 };

struct handle_table {
	struct handle_entry **buckets;
	size_t bucket_count;
	_Atomic size_t count;
	atomic_int lock;
};

static struct handle_table communicators, requests;
struct communicator world_communicator;

static void lock(struct handle_table *table)
{
	if (mpi.is_threaded)
		lock_take(&table->lock, LOCK_FOREVER);
}

static void unlock(struct handle_table *table)
{
	if (mpi.is_threaded)
		lock_release(&table->lock);
}

static struct handle_entry **bucket_of(const struct handle_table *table, word handle)
{
	return &table->buckets[(handle * GOLDEN_RATIO >> 32) & (table->bucket_count - 1)];
}

static void link_entry(struct handle_table *table, struct handle_entry *entry)
{
	struct handle_entry **bucket = bucket_of(table, entry->handle);
	entry->next = *bucket;
	*bucket = entry;
}

static void grow(struct handle_table *table)
{
	struct handle_entry **old = table->buckets;
	size_t old_count = table->bucket_count, count = old ? 2 * old_count : FIRST_BUCKET_COUNT;
	struct handle_entry **buckets = mpi_allocate(count * sizeof(void *));
	if (!buckets)
		return;
	table->buckets = buckets;
	table->bucket_count = count;
	for (size_t i = 0; old && i < old_count; i++) {
		for (struct handle_entry *entry = old[i], *next; entry; entry = next) {
			next = entry->next;
			link_entry(table, entry);
		}
	}
	mpi_free(old);
}

/* The lock orders the changes, which therefore need no atomic addition. */
static void count_by(struct handle_table *table, int change)
{
	atomic_store_explicit(&table->count, table->count + change, memory_order_relaxed);
}

static bool add(struct handle_table *table, struct handle_entry *entry, word handle)
{
	lock(table);
	if (table->count == table->bucket_count)
		grow(table);
	bool has_room = table->buckets;
	if (has_room) {
		*entry = (struct handle_entry){.handle = handle};
		link_entry(table, entry);
		count_by(table, 1);
	}
	unlock(table);
	return has_room;
}

/* The caller holds the lock. */
static struct handle_entry *search(const struct handle_table *table, word handle, const void *owner)
{
	struct handle_entry *entry = table->count ? *bucket_of(table, handle) : NULL;
	while (entry && (entry->handle != handle || entry->owner != owner))
		entry = entry->next;
	return entry;
}

static void *find(struct handle_table *table, word handle, const void *owner)
{
	lock(table);
	struct handle_entry *found = search(table, handle, owner);
	unlock(table);
	return found;
}

static void take_out(struct handle_table *table, const struct handle_entry *entry)
{
	lock(table);
	struct handle_entry **link = bucket_of(table, entry->handle);
	while (*link != entry)
		link = &(*link)->next;
	*link = entry->next;
	count_by(table, -1);
	unlock(table);
}

static struct communicator *hold(struct communicator *communicator)
{
	if (communicator && communicator != &world_communicator)
		communicator->references++;
	return communicator;
}

void communicator_release(struct communicator *communicator)
{
	if (communicator && communicator != &world_communicator && --communicator->references == 0)
		mpi_free(communicator);
}

struct communicator *communicator_find(word handle)
{
	if (handle == mpi.world)
		return &world_communicator;
	lock(&communicators);
	struct communicator *found = hold((void *)search(&communicators, handle, NULL));
	unlock(&communicators);
	return found;
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash + value + 1) * GOLDEN_RATIO;
	return hash ^ hash >> 29;
}

/* Returns the members of the local or remote group, or NULL. */
static struct communicator *list_members(word handle, bool remote, uint64_t *hash)
{
	word group = 0, world_group = 0;
	int count = 0;
	if ((remote ? mpi.remote_group : mpi.comm_group)(handle, &group))
		return NULL;
	mpi.group_size(group, &count);
	struct communicator *members = mpi_allocate(sizeof *members + count * sizeof(int));
	int *ranks = members ? mpi_allocate(count * sizeof(int)) : NULL;
	if (ranks) {
		for (int i = 0; i < count; i++)
			ranks[i] = i;
		mpi.comm_group(mpi.world, &world_group);
		mpi.translate(group, count, ranks, world_group, members->world_ranks);
		mpi.group_free(&world_group);
		members->size = members->peer_count = count;
		members->is_in_world_order = true;
		for (int i = 0; i < count; i++) {
			int *rank = &members->world_ranks[i];
			*rank = *rank < 0 ? NO_PEER : *rank;
			members->is_in_world_order &= *rank == i;
			*hash = mix(*hash, (uint64_t)*rank);
		}
	}
	mpi.group_free(&group);
	mpi_free(ranks ? (void *)ranks : members);
	return ranks ? members : NULL;
}

struct communicator *communicator_learn(word handle, const struct communicator *parent)
{
	int is_inter = 0;
	uint64_t local_hash = 0, remote_hash = 0;
	mpi.is_inter(handle, &is_inter);
	struct communicator *made = list_members(handle, false, &local_hash);
	if (made && is_inter) {
		struct communicator *local = made;
		made = list_members(handle, true, &remote_hash);
		if (made)
			made->size += local->size;
		mpi_free(local);
	}
	if (!made)
		return NULL;
	/* A sum, since each side of an intercommunicator calls the other remote. */
	uint64_t hash = local_hash + remote_hash;
	if (parent)
		hash = mix(mix(hash, parent->id), parent->derived_count);
	made->id = (uint32_t)hash ?: 1;
	made->references = 2;
	if (add(&communicators, &made->entry, handle))
		return made;
	mpi_free(made);
	return NULL;
}

void communicator_forget(word handle)
{
	/* Threads that met an unknown one at once have each added it. */
	for (struct communicator *known; (known = find(&communicators, handle, NULL));) {
		take_out(&communicators, &known->entry);
		communicator_release(known);
	}
}

void request_add(word handle, enum request_kind kind, const struct envelope *envelope)
{
	/* One that ended unseen, as in a callback, has left its entry behind. */
	struct request *request = request_find(handle, NULL);
	if (request)
		request_remove(request);
	request = envelope->communicator ? mpi_allocate(sizeof *request) : NULL;
	if (!request)
		return;
	request->kind = kind;
	request->envelope = *envelope;
	hold(envelope->communicator);
	if (!add(&requests, &request->entry, handle)) {
		communicator_release(envelope->communicator);
		mpi_free(request);
	}
}

bool request_any_is_known(void)
{
	return requests.count;
}

static void change_owner(const word *handles, size_t count, const void *from, const void *to)
{
	lock(&requests);
	for (size_t i = 0; i < count; i++) {
		struct handle_entry *entry = search(&requests, handles[i], from);
		if (entry)
			entry->owner = to;
	}
	unlock(&requests);
}

const void *request_claim(const word *handles, size_t count, const void *address)
{
	if (!mpi.is_threaded)
		return NULL;
	change_owner(handles, count, NULL, address);
	return address;
}

void request_give_back(const word *handles, size_t count, const void *owner)
{
	if (owner)
		change_owner(handles, count, owner, NULL);
}

struct request *request_find(word handle, const void *owner)
{
	return find(&requests, handle, owner);
}

struct envelope request_take(struct request *request)
{
	struct envelope envelope = request->envelope;
	take_out(&requests, &request->entry);
	mpi_free(request);
	return envelope;
}

void request_remove(struct request *request)
{
	communicator_release(request_take(request).communicator);
}
