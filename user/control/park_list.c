// SPDX-License-Identifier: MIT
#include "control/park_list.h"

#define FNV_PRIME 0x100000001b3
#define LIST_SIZE (XCAP_PARK_REQUESTS * sizeof(struct xcap_park_request))

static struct xcap_park_request *slot_at(const struct xcap_buffer *buffer, u32 index)
{
	u64 offset = (u64)(READ_ONCE(buffer->header->parking) - 1) * buffer->geometry.chunk_size;

	offset = min(offset, buffer->geometry.payload_size - LIST_SIZE);
	return (struct xcap_park_request *)(buffer->payload + offset) + index;
}

bool xcap_park_list_create(const struct xcap_buffer *buffer)
{
	u32 chunks = LIST_SIZE / buffer->geometry.chunk_size;
	u64 first = fetch_add(buffer->header->head, chunks);

	if (first > buffer->geometry.chunk_count - chunks)
		return false;
	store_release(buffer->header->parking, first + 1);
	return true;
}

u64 xcap_park_key(const char *path, const u8 *build_id, u32 size, u64 stamp)
{
	u64 hash = stamp + size;

	for (; *path; path++)
		hash = (hash ^ (u8)*path) * FNV_PRIME;
	for (u32 i = 0; i < size; i++)
		hash = (hash ^ build_id[i]) * FNV_PRIME;
	return hash ?: 1;
}

/* In one step, so that a writer that is killed leaves no hole. */
static bool fill_if_empty(struct xcap_park_request *slot, struct xcap_park_request request)
{
	u64 low = 0, high = 0;
	bool filled;

	__asm__ volatile("lock cmpxchg16b %1"
			 : "=@ccz"(filled), "+m"(*slot), "+a"(low), "+d"(high)
			 : "b"(request.module), "c"((u64)request.size << 32 | request.address)
			 : "memory");
	return filled;
}

bool xcap_park_post(const struct xcap_buffer *buffer, u32 from, struct xcap_park_request request)
{
	for (u32 i = from; i < XCAP_PARK_REQUESTS; i++) {
		if (!READ_ONCE(slot_at(buffer, i)->module) &&
		    fill_if_empty(slot_at(buffer, i), request))
			return true;
	}
	return false;
}

bool xcap_park_read(const struct xcap_buffer *buffer, u32 index, struct xcap_park_request *request)
{
	if (index >= XCAP_PARK_REQUESTS)
		return false;
	request->module = load_acquire(slot_at(buffer, index)->module);
	request->address = READ_ONCE(slot_at(buffer, index)->address);
	request->size = READ_ONCE(slot_at(buffer, index)->size);
	return request->module;
}
