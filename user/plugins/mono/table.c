// SPDX-License-Identifier: MIT
#include <signal.h>

#include "control/sys.h"
#include "plugins/mono/table.h"
#include "util/map.h"

#define ORDER_MASK ((uintptr_t)63)
#define FIRST_ORDER 8

static struct table_slot *first_slot(uintptr_t slots)
{
	return (struct table_slot *)(slots & ~ORDER_MASK);
}

static size_t slot_count(uintptr_t slots)
{
	return slots ? (size_t)1 << (slots & ORDER_MASK) : 0;
}

/* The slot with that key, or the empty one where it would be. */
static struct table_slot *seek(uintptr_t slots, uintptr_t key)
{
	for (size_t i = xcap_hash(key);; i++) {
		struct table_slot *slot = &first_slot(slots)[i & (slot_count(slots) - 1)];
		uintptr_t found = load_acquire(slot->key);

		if (found == key || !found)
			return slot;
	}
}

uintptr_t table_get(const struct table *table, uintptr_t key)
{
	uintptr_t slots, value;

	/* The slots that a table has outgrown read as zeroes. */
	do {
		const struct table_slot *slot;

		slots = load_acquire(table->slots);
		if (!slots)
			return 0;
		slot = seek(slots, key);
		value = load_acquire(slot->key) == key ? load_acquire(slot->value) : 0;
	} while (!value && slots != load_acquire(table->slots));
	return value;
}

bool table_next(const struct table *table, size_t *position, struct table_slot *entry)
{
	uintptr_t slots = load_acquire(table->slots);

	while (*position < slot_count(slots)) {
		const struct table_slot *slot = &first_slot(slots)[(*position)++];

		entry->key = load_acquire(slot->key);
		entry->value = load_acquire(slot->value);
		if (entry->key && entry->value)
			return true;
	}
	return false;
}

static bool grow(struct table *table)
{
	uintptr_t old = table->slots, order = old ? (old & ORDER_MASK) + 1 : FIRST_ORDER;
	void *memory = xcap_sys_alloc(sizeof(struct table_slot) << order);
	struct table_slot entry;

	if (!memory)
		return false;
	table->used = 0;
	for (size_t position = 0; table_next(table, &position, &entry); table->used++)
		*seek((uintptr_t)memory | order, entry.key) = entry;
	store_release(table->slots, (uintptr_t)memory | order);
	if (old)
		xcap_sys(SYS_madvise, first_slot(old), slot_count(old) * sizeof(entry),
			 MADV_DONTNEED);
	return true;
}

void table_set_locked(struct table *table, uintptr_t key, uintptr_t value)
{
	struct table_slot *slot = table->slots ? seek(table->slots, key) : NULL;

	if (slot && slot->key) {
		store_release(slot->value, value);
		return;
	}
	if (!value)
		return;
	if (table->used >= slot_count(table->slots) / 4 * 3 && !grow(table)) {
		table->incomplete = true;
		return;
	}
	slot = seek(table->slots, key);
	WRITE_ONCE(slot->value, value);
	store_release(slot->key, key);
	table->used++;
}

u64 table_lock(struct table *table)
{
	u64 all = ~0ULL, mask = 0;

	xcap_sys(SYS_rt_sigprocmask, SIG_BLOCK, &all, &mask, sizeof(mask));
	while (__atomic_exchange_n(&table->locked, true, __ATOMIC_ACQUIRE))
		xcap_sys(SYS_sched_yield);
	return mask;
}

void table_unlock(struct table *table, u64 mask)
{
	store_release(table->locked, false);
	xcap_sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

void table_set(struct table *table, uintptr_t key, uintptr_t value)
{
	u64 mask = table_lock(table);

	table_set_locked(table, key, value);
	table_unlock(table, mask);
}
