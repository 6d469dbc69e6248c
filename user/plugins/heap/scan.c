// SPDX-License-Identifier: MIT
#include "plugins/heap/scan.h"
#include "control/sys.h"

static bool before(struct object a, struct object b)
{
	if (a.address != b.address)
		return a.address < b.address;
	return a.size != b.size ? a.size > b.size : a.pooled < b.pooled;
}

/* Quicksort, as qsort() allocates. The tables' order is as good as random. */
static void sort(struct object *objects, size_t count)
{
	while (count > 1) {
		struct object pivot = objects[(count - 1) / 2], swapped;
		size_t low = 0, high = count - 1;

		for (;; low++, high--) {
			while (before(objects[low], pivot))
				low++;
			while (before(pivot, objects[high]))
				high--;
			if (low >= high)
				break;
			swapped = objects[low];
			objects[low] = objects[high];
			objects[high] = swapped;
		}
		high++;
		if (high < count - high) {
			sort(objects, high);
			objects += high;
			count -= high;
		} else {
			sort(objects + high, count - high);
			count = high;
		}
	}
}

static struct span span_of(const struct object *object)
{
	return (struct span){ object->address, object->address + object->size };
}

static void note_mappings(struct scan *scan, const struct object *object)
{
	struct mapping *mapping = memory_find(&scan->memory, object->address);
	uintptr_t end = span_of(object).end + !object->size;

	scan->all_objects.end = max(scan->all_objects.end, end);
	while (mapping && mapping < scan->memory.mappings + scan->memory.count &&
	       mapping->span.start < end)
		mapping++->has_objects = true;
}

static int gather_objects(struct scan *scan)
{
	struct object *objects = xcap_sys_alloc((objects_upper_bound() + 1) * sizeof(*objects));
	size_t count;

	if (!objects)
		return -ENOMEM;
	count = objects_copy(objects);
	sort(objects, count);
	for (size_t i = 0; i < count; i++) {
		if (scan->count && !before(objects[scan->count - 1], objects[i]))
			continue;
		objects[scan->count++] = objects[i];
		note_mappings(scan, &objects[i]);
	}
	scan->objects = objects;
	scan->all_objects.start = objects[0].address;
	return 0;
}

struct object *scan_object_at(const struct scan *scan, uintptr_t address)
{
	size_t low = 0, high = scan->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (scan->objects[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && span_has(span_of(&scan->objects[low - 1]), address) ?
		       &scan->objects[low - 1] :
		       NULL;
}

static void write_references(struct scan *scan, size_t index, struct span rest)
{
	uintptr_t start = scan->objects[index].address;
	struct span piece;

	while (memory_next_piece(&scan->memory, &rest, &piece)) {
		for_each_word(word, piece) {
			if (scan_may_be_pointer(scan, *word))
				xcap_heap_put_reference(scan->writer, index,
							(uintptr_t)word - start, *word);
		}
	}
}

static void write_object(struct scan *scan, size_t index)
{
	const struct object *object = &scan->objects[index], *end = scan->objects + scan->count;
	const struct object *inner = object + 1;
	struct span rest = span_of(object);
	bool has_own_start = inner == end || inner->address != object->address;

	xcap_heap_put_object(scan->writer, object->address, object->size,
			     names_type(scan, object, has_own_start), names_site(scan, object));
	/* What an arena's objects point to is theirs alone. */
	for (; inner < end && inner->address < rest.end; inner++) {
		write_references(scan, index, (struct span){ rest.start, inner->address });
		rest.start = max(rest.start, span_of(inner).end);
	}
	write_references(scan, index, rest);
}

int scan_write(struct scan *scan, int fd, const struct xcap_heap_setup *setup)
{
	/* First, so that the clone's own mappings aren't taken for the program's. */
	int err = memory_open(&scan->memory) ?: gather_objects(scan);

	if (err)
		return err;
	scan->writer = xcap_sys_alloc(sizeof(*scan->writer));
	if (!scan->writer)
		return -ENOMEM;
	xcap_heap_begin(scan->writer, fd, setup);
	err = names_begin(scan);
	if (err)
		return err;
	for (size_t i = 0; i < scan->count && !scan->writer->err; i++)
		write_object(scan, i);
	roots_write(scan);
	if (memory_had_holes() || !layout_is_current(scan->layout))
		scan->outcome.flags |= XCAP_HEAP_ROOTS_MISSING;
	scan->outcome.missed = objects_lost();
	return xcap_heap_end(scan->writer, &scan->outcome);
}
