#include "wrappers/mpi/handles.h"

#include "preload/registry.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15

enum { FIRST_BUCKET_COUNT = 64 };

struct handle_table {
	struct handle_entry **buckets;
	size_t bucket_count, count;
	uint64_t serial;
	atomic_int lock;
};

static struct handle_table communicators, requests;
static struct communicator world;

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

static bool add(struct handle_table *table, struct handle_entry *entry, word handle)
{
	lock(table);
	if (table->count == table->bucket_count)
		grow(table);
	bool has_room = table->buckets;
	if (has_room) {
		*entry = (struct handle_entry){.handle = handle, .serial = ++table->serial};
		link_entry(table, entry);
		table->count++;
	}
	unlock(table);
	return has_room;
}

static void *find(struct handle_table *table, word handle, uint64_t serial)
{
	struct handle_entry *found = NULL;
	lock(table);
	for (struct handle_entry *entry = table->count ? *bucket_of(table, handle) : NULL; entry;
	     entry = entry->next)
		if (entry->handle == handle && entry->serial <= serial &&
		    (!found || entry->serial > found->serial))
			found = entry;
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
	table->count--;
	unlock(table);
}

void communicator_start_world(int size)
{
	world.size = world.peer_count = size;
	world.is_in_world_order = true;
}

struct communicator *communicator_find(word handle)
{
	return handle == mpi.world ? &world : find(&communicators, handle, UINT64_MAX);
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
	made->references = 1;
	if (add(&communicators, &made->entry, handle))
		return made;
	mpi_free(made);
	return NULL;
}

static void release(struct communicator *communicator)
{
	if (communicator != &world && --communicator->references == 0)
		mpi_free(communicator);
}

void communicator_forget(word handle)
{
	/* Threads that met an unknown one at once have each added it. */
	for (struct communicator *known; (known = find(&communicators, handle, UINT64_MAX));) {
		take_out(&communicators, &known->entry);
		release(known);
	}
}

void request_add(word handle, enum request_kind kind, const struct envelope *envelope)
{
	struct request *request = envelope->communicator ? mpi_allocate(sizeof *request) : NULL;
	if (!request)
		return;
	request->kind = kind;
	request->envelope = *envelope;
	/* A program may free a communicator while receives on it are pending. */
	if (envelope->communicator != &world)
		envelope->communicator->references++;
	if (!add(&requests, &request->entry, handle)) {
		release(envelope->communicator);
		mpi_free(request);
	}
}

uint64_t request_newest_serial(void)
{
	lock(&requests);
	uint64_t serial = requests.count ? requests.serial : 0;
	unlock(&requests);
	return serial;
}

struct request *request_find(word handle, uint64_t serial)
{
	return serial ? find(&requests, handle, serial) : NULL;
}

void request_remove(struct request *request)
{
	take_out(&requests, &request->entry);
	release(request->envelope.communicator);
	mpi_free(request);
}
