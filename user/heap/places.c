// SPDX-License-Identifier: MIT
#include "heap/places.h"

#define PAGE_BITS 12
#define DIGIT_BITS 11
#define DIGIT_MASK ((1U << DIGIT_BITS) - 1)
#define NESTING_MAX 64
#define AHEAD 16

struct key {
	u64 address;
	u32 object;
} __attribute__((packed));

static bool is_sorted(const struct xcap_heap_shot *shot)
{
	for (size_t i = 1; i < shot->objects.count; i++) {
		const struct xcap_heap_object *a = &shot->objects.at[i - 1], *b = a + 1;

		if (a->address > b->address || (a->address == b->address && a->size < b->size))
			return false;
	}
	return true;
}

static void sort_by_digit(const struct key *from, struct key *to, size_t count, int shift)
{
	u32 starts[DIGIT_MASK + 2] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[(from[i].address >> shift & DIGIT_MASK) + 1]++;
	for (u32 digit = 0; digit < DIGIT_MASK; digit++)
		starts[digit + 1] += starts[digit];
	for (size_t i = 0; i < count; i++)
		to[starts[from[i].address >> shift & DIGIT_MASK]++] = from[i];
}

static int outer_first(const void *left, const void *right, void *context)
{
	const struct xcap_heap_object *objects = context;
	const struct key *a = left, *b = right;

	return compare(objects[b->object].size, objects[a->object].size) ?:
		       compare(a->object, b->object);
}

/* A radix sort over the bits in which the addresses differ. */
static struct key *sorted_keys(struct xcap_heap_object *objects, size_t count)
{
	struct key *keys = xcap_zalloc_table(count, sizeof(*keys));
	struct key *spare = xcap_zalloc_table(count, sizeof(*keys));
	u64 differing = 0;

	for (size_t i = 0; i < count; i++) {
		keys[i] = (struct key){ objects[i].address, i };
		differing |= objects[i].address ^ objects[0].address;
	}
	while (differing) {
		int shift = __builtin_ctzll(differing);
		struct key *sorted = spare;

		sort_by_digit(keys, sorted, count, shift);
		spare = keys;
		keys = sorted;
		differing &= ~((u64)DIGIT_MASK << shift);
	}
	free(spare);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && keys[end].address == keys[first].address)
			end++;
		if (end - first > 1)
			qsort_r(keys + first, end - first, sizeof(*keys), outer_first, objects);
	}
	return keys;
}

static void sort_objects(struct xcap_heap_shot *shot)
{
	size_t count = shot->objects.count;
	struct key *keys = sorted_keys(shot->objects.at, count);
	struct xcap_heap_object *sorted = xcap_zalloc_table(count, sizeof(*sorted));
	u32 *numbers = xcap_zalloc_table(count, sizeof(*numbers));

	for (size_t i = 0; i < count; i++) {
		u32 soon = keys[min(i + AHEAD, count - 1)].object;

		__builtin_prefetch(&shot->objects.at[soon]);
		__builtin_prefetch(&numbers[soon]);
		sorted[i] = shot->objects.at[keys[i].object];
		numbers[keys[i].object] = i;
	}
	xcap_array_for_each(reference, &shot->references)
		reference->from = numbers[reference->from];
	free(shot->objects.at);
	shot->objects.at = sorted;
	shot->objects.capacity = count;
	free(numbers);
	free(keys);
}

static u64 end_of(const struct xcap_heap_object *object)
{
	return object->address + (object->size ?: 1);
}

static void find_nesting(struct xcap_heap_places *places)
{
	const struct xcap_heap_object *objects = places->objects;
	u32 open[NESTING_MAX], depth = 0;

	for (u32 i = 0; i < places->count; i++) {
		while (depth && end_of(&objects[open[depth - 1]]) < end_of(&objects[i]))
			depth--;
		if (depth && !places->outer) {
			places->outer = xcap_zalloc_table(places->count, sizeof(u32));
			memset(places->outer, 0xff, places->count * sizeof(u32));
		}
		if (depth)
			places->outer[i] = open[depth - 1];
		if (depth < NESTING_MAX)
			open[depth++] = i;
	}
}

void xcap_heap_places_init(struct xcap_heap_places *places, struct xcap_heap_shot *shot)
{
	if (!is_sorted(shot))
		sort_objects(shot);
	*places = (struct xcap_heap_places){ shot->objects.at, shot->objects.count };
	find_nesting(places);
	for (u32 first = 0, end = 0; first < places->count; first = end) {
		u64 page = places->objects[first].address >> PAGE_BITS;

		while (end < places->count && places->objects[end].address >> PAGE_BITS == page)
			end++;
		xcap_map_set(&places->pages, page, (u64)(end - first) << 32 | first);
	}
}

/* Where it would be if the page's objects were of one size. */
static u32 guess(u64 page, u64 address)
{
	return (u32)page + ((page >> 32) * (address & ((1 << PAGE_BITS) - 1)) >> PAGE_BITS);
}

void xcap_heap_places_prefetch(const struct xcap_heap_places *places, u64 soon, u64 later)
{
	u64 page = xcap_map_get(&places->pages, soon >> PAGE_BITS);

	if (places->count)
		__builtin_prefetch(
			&places->pages.entries[xcap_hash(later >> PAGE_BITS) & places->pages.mask]);
	if (page) {
		__builtin_prefetch(&places->objects[guess(page, soon)]);
		__builtin_prefetch(&places->objects[guess(page, soon) + 1]);
	}
}

/* How many objects begin at or below the address. */
static u32 count_up_to(const struct xcap_heap_places *places, u64 address)
{
	u64 page = xcap_map_get(&places->pages, address >> PAGE_BITS);
	u32 low = page, high = page ? low + (page >> 32) : places->count;
	u32 probe = page ? guess(page, address) : high / 2;

	/* The first probes step away from the guess, and the others halve what is left. */
	for (u32 step = page ? 1 : high; low < high; step = min(step * 2, high)) {
		bool above = places->objects[probe].address > address;

		if (above)
			high = probe;
		else
			low = probe + 1;
		if (step * 2 >= high - low)
			probe = low + (high - low) / 2;
		else
			probe = above ? probe - step : probe + step;
	}
	return low;
}

u32 xcap_heap_places_find(const struct xcap_heap_places *places, u64 address)
{
	u32 object = count_up_to(places, address) - 1;

	while (object != XCAP_HEAP_NONE && address >= end_of(&places->objects[object]))
		object = places->outer ? places->outer[object] : XCAP_HEAP_NONE;
	return object;
}

void xcap_heap_places_free(struct xcap_heap_places *places)
{
	free(places->outer);
	xcap_map_free(&places->pages);
}
