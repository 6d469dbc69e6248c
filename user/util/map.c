// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "util/alloc.h"
#include "util/map.h"

#define FIRST_SIZE 8

u64 xcap_hash_bytes(const void *bytes, size_t size, u64 seed)
{
	u64 hash = xcap_hash(seed + size);

	for (size_t i = 0; i < size; i++)
		hash = xcap_hash(hash ^ ((const u8 *)bytes)[i]);
	return hash;
}

static size_t place_of(const struct xcap_map *map, u64 key)
{
	size_t i = xcap_hash(key) & map->mask;

	while (map->entries[i].value && map->entries[i].key != key)
		i = (i + 1) & map->mask;
	return i;
}

static void grow(struct xcap_map *map)
{
	size_t size = map->entries ? (map->mask + 1) * 2 : FIRST_SIZE;
	struct xcap_map old = *map;

	map->entries = xcap_zalloc(size, sizeof(*map->entries));
	map->mask = size - 1;
	for (size_t i = 0; old.entries && i <= old.mask; i++) {
		if (old.entries[i].value)
			map->entries[place_of(map, old.entries[i].key)] = old.entries[i];
	}
	free(old.entries);
}

/* Moves later entries back over the hole, so that no search stops short of them. */
static void remove_at(struct xcap_map *map, size_t hole)
{
	for (size_t i = (hole + 1) & map->mask; map->entries[i].value; i = (i + 1) & map->mask) {
		size_t home = xcap_hash(map->entries[i].key);

		if (((i - home) & map->mask) >= ((i - hole) & map->mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole] = (struct xcap_map_entry){ 0 };
	map->count--;
}

void xcap_map_set(struct xcap_map *map, u64 key, u64 value)
{
	size_t i;

	if (!map->entries || map->count * 2 > map->mask)
		grow(map);
	i = place_of(map, key);
	if (value) {
		map->count += !map->entries[i].value;
		map->entries[i] = (struct xcap_map_entry){ key, value };
	} else if (map->entries[i].value) {
		remove_at(map, i);
	}
}

void *xcap_map_next(const struct xcap_map *map, size_t *position)
{
	while (map->entries && *position <= map->mask) {
		u64 value = map->entries[(*position)++].value;

		if (value)
			return (void *)(uintptr_t)value;
	}
	return NULL;
}

void xcap_map_free(struct xcap_map *map)
{
	free(map->entries);
	*map = (struct xcap_map){ 0 };
}

void xcap_map_free_values(struct xcap_map *map)
{
	void *value;

	xcap_map_for_each(value, map)
		free(value);
	xcap_map_free(map);
}
