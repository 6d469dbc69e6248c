// SPDX-License-Identifier: MIT
/*
 * Open-addressed tables of 16-byte slots, between a third and four fifths full. An address picks its
 * table by its 64 KiB region, so threads that allocate from their own arenas rarely share a lock.
 *
 * A fork or a shot may copy the process while a thread is anywhere in here, and neither waits for
 * it. So every instruction leaves a table usable: a slot is written with one store, an object that
 * moves is in two slots rather than none, and a rebuilt table replaces the old with one store. The
 * locks lie in memory that a child finds zeroed, and `busy` tells it which tables to rebuild.
 */
#include <emmintrin.h>
#include <linux/futex.h>

#include "control/sys.h"
#include "plugins/heap/objects.h"

#define SHARD_BITS 8
#define SHARDS (1 << SHARD_BITS)
#define REGION_SHIFT 16
#define PAGE_SIZE 4096
/* Smaller tables don't shrink, or a program that fills and empties a list would rebuild them. */
#define KEPT_SLOTS 2048
#define SPINS 100
#define GOLDEN 0x9e3779b97f4a7c15ULL

struct table {
	u32 capacity, count;
	bool busy;
	struct object slots[];
};

enum {
	UNLOCKED,
	LOCKED,
	AWAITED
};

struct lock {
	u32 state;
} __attribute__((__aligned__(64)));

/* The pools' come second: an arena's first object has the arena's address. */
static struct table *tables[2 * SHARDS];
static struct lock *locks;
static u64 lost;

#define LOCKS_SIZE (ARRAY_SIZE(tables) * sizeof(struct lock))

int objects_init(void)
{
	int err;

	locks = xcap_sys_alloc(LOCKS_SIZE);
	if (!locks)
		return -ENOMEM;
	err = (int)xcap_sys(SYS_madvise, locks, LOCKS_SIZE, MADV_WIPEONFORK);
	if (err)
		objects_release();
	return err;
}

static void free_table(struct table *table)
{
	if (table)
		xcap_sys(SYS_munmap, table,
			 sizeof(*table) + table->capacity * sizeof(struct object));
}

void objects_release(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		free_table(tables[i]);
		tables[i] = NULL;
	}
	xcap_sys(SYS_munmap, locks, LOCKS_SIZE);
	lost = 0;
}

static size_t shard_of(uintptr_t address, bool pooled)
{
	return ((address >> REGION_SHIFT) * GOLDEN >> (64 - SHARD_BITS)) + (pooled ? SHARDS : 0);
}

static u32 home_of(const struct table *table, u64 address)
{
	u64 hash = address * GOLDEN;

	hash = (hash ^ hash >> 32) * GOLDEN;
	return (hash >> 32) * table->capacity >> 32;
}

static u32 after(const struct table *table, u32 index)
{
	return index + 1 == table->capacity ? 0 : index + 1;
}

/* The slot that holds the address, or else the empty one where it belongs. */
static u32 find(const struct table *table, u64 address)
{
	u32 index = home_of(table, address);

	while (table->slots[index].address && table->slots[index].address != address)
		index = after(table, index);
	return index;
}

static void store(struct object *slot, struct object object)
{
	union {
		struct object object;
		u64 words[2];
	} parts = { object };

	*(volatile __m128i *)slot = _mm_set_epi64x((s64)parts.words[1], (s64)parts.words[0]);
}

static always_inline void insert(struct table *table, struct object object)
{
	struct object *slot = &table->slots[find(table, object.address)];

	table->count += !slot->address;
	store(slot, object);
}

/* Keeps the old table if there is no memory for a new one. */
static noinline struct table *rebuild(size_t shard, size_t slots)
{
	size_t size = DIV_ROUND_UP((slots + 1) * sizeof(struct object), PAGE_SIZE) * PAGE_SIZE;
	struct table *old = tables[shard];
	struct table *table = xcap_sys_mmap(NULL, size, PROT_READ | PROT_WRITE,
					    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (!table)
		return old;
	table->capacity = (size - sizeof(*table)) / sizeof(struct object);
	table->busy = true;
	for (u32 i = 0; old && i < old->capacity; i++) {
		if (old->slots[i].address)
			insert(table, old->slots[i]);
	}
	store_release(tables[shard], table);
	free_table(old);
	return table;
}

static noinline void await_lock(u32 *state)
{
	for (int i = 0; i < SPINS; i++) {
		if (READ_ONCE(*state) == UNLOCKED && compare_swap(*state, UNLOCKED, LOCKED))
			return;
		_mm_pause();
	}
	while (__atomic_exchange_n(state, AWAITED, __ATOMIC_ACQUIRE) != UNLOCKED)
		xcap_sys(SYS_futex, state, FUTEX_WAIT_PRIVATE, AWAITED);
}

/* Returns NULL, locked all the same, if the shard has no table yet. */
static always_inline struct table *lock_shard(size_t shard)
{
	struct table *table;

	if (unlikely(!compare_swap(locks[shard].state, UNLOCKED, LOCKED)))
		await_lock(&locks[shard].state);
	table = tables[shard];
	if (unlikely(!table))
		return NULL;
	if (unlikely(table->busy))
		return rebuild(shard, table->capacity);
	table->busy = true;
	barrier();
	return table;
}

static always_inline void unlock_shard(size_t shard)
{
	u32 *state = &locks[shard].state;

	barrier();
	if (tables[shard])
		tables[shard]->busy = false;
	if (unlikely(__atomic_exchange_n(state, UNLOCKED, __ATOMIC_RELEASE) == AWAITED))
		xcap_sys(SYS_futex, state, FUTEX_WAKE_PRIVATE, 1);
}

void objects_add(struct object object)
{
	size_t shard = shard_of(object.address, object.pooled);
	struct table *table = lock_shard(shard);

	if (unlikely(!table || table->count * 5ULL >= table->capacity * 4ULL))
		table = rebuild(shard, table ? table->count * 12ULL / 5 : 0);
	if (likely(table && table->count + 8 < table->capacity))
		insert(table, object);
	else
		fetch_add(lost, 1);
	unlock_shard(shard);
}

/* Closes the gap with those that follow, so that no search ends early and no tombstone stays. */
static always_inline void erase(struct table *table, u32 gap)
{
	for (u32 i = after(table, gap); table->slots[i].address; i = after(table, i)) {
		u32 home = home_of(table, table->slots[i].address);

		/* Unsigned differences order the slots as they follow each other round the end. */
		if (i - home >= i - gap) {
			store(&table->slots[gap], table->slots[i]);
			gap = i;
		}
	}
	store(&table->slots[gap], (struct object){ 0 });
	table->count--;
}

static void shrink(size_t shard, const struct table *table)
{
	if (unlikely(table->capacity > KEPT_SLOTS && table->count * 3ULL < table->capacity))
		rebuild(shard, table->count * 3ULL / 2 + 8);
}

struct object objects_remove(uintptr_t address, bool pooled)
{
	size_t shard = shard_of(address, pooled);
	struct table *table = lock_shard(shard);
	struct object object = { 0 };

	if (likely(table)) {
		u32 index = find(table, address);

		object = table->slots[index];
		if (likely(object.address)) {
			erase(table, index);
			shrink(shard, table);
		}
	}
	unlock_shard(shard);
	return object;
}

static void remove_from_shard(size_t shard, uintptr_t start, size_t size)
{
	struct table *table = lock_shard(shard);

	for (u32 i = 0; table && table->count && i < table->capacity; i++) {
		while (table->slots[i].address && table->slots[i].address - start < size)
			erase(table, i);
	}
	if (table)
		shrink(shard, table);
	unlock_shard(shard);
}

void objects_remove_pooled(uintptr_t start, size_t size)
{
	size_t regions = (size >> REGION_SHIFT) + 2;

	for (size_t i = 0; i < min(regions, (size_t)SHARDS); i++) {
		size_t shard =
			regions < SHARDS ? shard_of(start + (i << REGION_SHIFT), true) : SHARDS + i;

		remove_from_shard(shard, start, size);
	}
}

u64 objects_lost(void)
{
	return READ_ONCE(lost);
}

size_t objects_upper_bound(void)
{
	size_t bound = 0;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		bound += tables[i] ? tables[i]->capacity : 0;
	return bound;
}

size_t objects_copy(struct object *to)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (u32 j = 0; tables[i] && j < tables[i]->capacity; j++) {
			if (tables[i]->slots[j].address)
				to[count++] = tables[i]->slots[j];
		}
	}
	return count;
}
