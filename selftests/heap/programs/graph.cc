// SPDX-License-Identifier: GPL-2.0
/* A known graph, from every way to allocate and with every kind of root. */
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <sys/mman.h>
#include <xcap/heap.h>

#include "subject.h"

/* clang declares these only on request. */
void operator delete(void *, size_t) noexcept;
void operator delete(void *, size_t, std::align_val_t) noexcept;

struct Shape {
	virtual ~Shape() = default;
	long id = 0;
};

namespace geometry {
struct alignas(128) Circle : Shape {};
} // namespace geometry

struct Pooled : Shape {};

void *list, *left, *right, *family[16], *news[8], *kept, *deep, *sparse, *own_pages, *entities[8];
char *middle;
Shape *shapes[2];
__thread void *per_thread;

extern "C" {

static void *node(size_t size, void *next) __attribute__((always_inline));
static inline void *node(size_t size, void *next)
{
	void **object = (void **)used(calloc(1, size));

	*object = next;
	return used(object);
}

SITE void make_list(void)
{
	for (int i = 0; i < 100; i++)
		list = node(32, list);
}

SITE void lose_cycle(void)
{
	void **last = (void **)node(48, nullptr);

	*last = node(48, node(48, last));
	used(last);
}

/* glibc's pointer to the chunk after it points into its last word. */
SITE void lose_last(void)
{
	node(100008, nullptr);
}

SITE void *make_child(void)
{
	return node(1000, nullptr);
}

SITE void make_parents(void)
{
	void *child = make_child();

	left = node(16, child);
	right = node(16, child);
}

SITE void make_interior(void)
{
	middle = (char *)node(200, nullptr) + 77;
}

SITE void make_local(void)
{
	pthread_key_t key;

	per_thread = node(56, nullptr);
	pthread_key_create(&key, nullptr);
	pthread_setspecific(key, node(72, nullptr));
}

SITE void *make_stacked(void)
{
	return node(88, nullptr);
}

static void *cleared(void *object, size_t size)
{
	return memset(object, 0, size);
}

SITE void make_family(void)
{
	family[0] = cleared(malloc(1), 1);
	family[1] = calloc(2, 1);
	family[2] = cleared(realloc(used(malloc(9000)), 4), 4);
	family[3] = cleared(reallocarray(used(nullptr), 2, 4), 8);
	family[4] = cleared(memalign(64, 16), 16);
	family[5] = cleared(aligned_alloc(32, 32), 32);
	if (!posix_memalign(&family[6], 256, 64))
		cleared(family[6], 64);
	family[7] = cleared(valloc(128), 128);
	family[8] = malloc(0);
	free(used(malloc(5000)));
	used(realloc(used(malloc(6000)), 0));
}

SITE void make_kept(void)
{
	kept = node(40, nullptr);
}

SITE void fail_to_grow(void)
{
	if (realloc(kept, (size_t)used((void *)(1UL << 62))))
		abort();
}

SITE void make_news(void)
{
	const std::align_val_t wide{ 256 };

	news[0] = cleared(operator new(1), 1);
	news[1] = cleared(operator new[](2), 2);
	news[2] = cleared(operator new(4, std::nothrow), 4);
	news[3] = cleared(operator new[](8, std::nothrow), 8);
	news[4] = cleared(operator new(16, wide), 16);
	news[5] = cleared(operator new[](32, wide), 32);
	news[6] = cleared(operator new(64, wide, std::nothrow), 64);
	news[7] = cleared(operator new[](128, wide, std::nothrow), 128);
	operator delete(used(operator new(1000)), 1000);
	operator delete[](used(operator new[](2000)));
	operator delete(used(operator new(3000, wide)), 3000, wide);
	operator delete[](used(operator new[](4000, wide)), wide);
}

SITE void make_shapes(void)
{
	shapes[0] = new Shape();
	shapes[1] = new geometry::Circle();
}

SITE void make_deep(void)
{
	deep = node(104, nullptr);
}

SITE void realigned_frame(size_t size)
{
	alignas(64) char wide[64];

	used(wide);
	used(__builtin_alloca(size));
	make_deep();
	used(wide);
}

SITE void growing_frame(size_t size)
{
	used(__builtin_alloca(size));
	realigned_frame(size);
	used(nullptr);
}

SITE void large_frame(void)
{
	char large[20000];

	used(large);
	growing_frame((size_t)used((void *)100));
	used(large);
}

SITE void *make_far(void)
{
	return node(120, nullptr);
}

/* With a page that may not be read. */
SITE void make_sparse(void)
{
	void **words = (void **)used(malloc(1 << 30));

	words[100 << 20] = make_far();
	mprotect((void *)((size_t)&words[1 << 20] & -4096), 4096, PROT_NONE);
	sparse = words;
}

SITE char *make_arena(void)
{
	return (char *)node(1024, nullptr);
}

SITE void *make_payload(void)
{
	return node(136, nullptr);
}

SITE void use_pools(void)
{
	char *arena = make_arena(), name[] = "Entity";
	char *pages = (char *)mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < 8; i++)
		xcap_heap_alloc(entities[i] = arena + 64 * i, 64, name);
	strcpy((char *)used(name), "Wrong");
	xcap_heap_free(entities[7]);
	entities[7] = nullptr;
	*(void **)entities[0] = make_payload();

	for (int i = 0; i < 1024; i++)
		xcap_heap_alloc(pages + 1024 * i, 24, "Particle");
	xcap_heap_free_range(pages + 1024 * 3, 1 << 20);
	own_pages = new (pages + 4096) Pooled();
	xcap_heap_alloc(own_pages, sizeof(Pooled), nullptr);
	used(nullptr);
}
}

int main()
{
	void (*const steps[])(void) = { make_list,  lose_cycle,	 make_parents, make_interior,
					make_local, make_family, make_kept,    fail_to_grow,
					make_news,  make_shapes, large_frame,  make_sparse,
					use_pools };
	void *volatile stacked = make_stacked();

	setvbuf(stdout, nullptr, _IONBF, 0);
	for (auto step : steps) {
		wipe_stack();
		((void (*)(void))used((void *)step))();
	}
	lose_last();
	wipe_stack();
	while (say_and_wait(0))
		;
	return !stacked;
}
