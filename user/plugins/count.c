// SPDX-License-Identifier: MIT
/*
 * Counting takes no lock and no malloc(), so that it holds in signal handlers. An
 * address has a cell in the first of a chain of ever larger tables with room near
 * its hash. There are several chains, so that threads seldom share a cache line.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xcap/plugin.h>

#include "plugins/count.h"

#define CHAIN_BITS 4
#define FIRST_TABLE_BITS 10
#define NEIGHBOURS 8
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

struct cell {
	uintptr_t address;
	u64 calls;
};

struct table {
	struct table *next;
	size_t bits;
	struct cell cells[];
};

struct count {
	const struct xcap_host *host;
	struct table *chains[1 << CHAIN_BITS];
	u64 uncounted;
	/* The agent tells of one module at a time, so these need no lock. */
	struct count_module *modules;
	struct count_tally *tallies;
	size_t tally_count, tally_room;
	char *path; /* NULL for standard error */
};

static size_t table_size(size_t bits)
{
	return sizeof(struct table) + (sizeof(struct cell) << bits);
}

static struct table *add_table(struct table **link, size_t bits)
{
	struct table *table = mmap(NULL, table_size(bits), PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (table == MAP_FAILED)
		return NULL;
	table->bits = bits;
	if (!compare_swap(*link, NULL, table))
		munmap(table, table_size(bits));
	return load_acquire(*link);
}

static bool count_in(struct table *table, uintptr_t address)
{
	size_t home = address * GOLDEN_RATIO >> (64 - table->bits);

	for (size_t i = 0; i < NEIGHBOURS; i++) {
		struct cell *cell = &table->cells[home ^ i];

		if (!READ_ONCE(cell->address))
			compare_swap(cell->address, 0, address);
		if (READ_ONCE(cell->address) == address) {
			fetch_add(cell->calls, 1);
			return true;
		}
	}
	return false;
}

static void on_enter(void *state, const struct xcap_function_event *event)
{
	struct count *count = state;
	struct table **link = &count->chains[pthread_self() * GOLDEN_RATIO >> (64 - CHAIN_BITS)];

	for (size_t bits = FIRST_TABLE_BITS;; bits += 2) {
		struct table *table = load_acquire(*link) ?: add_table(link, bits);

		if (!table)
			fetch_add(count->uncounted, 1);
		if (!table || count_in(table, (uintptr_t)event->address))
			return;
		link = &table->next;
	}
}

static void add_tally(struct count *count, struct count_tally tally)
{
	if (count->tally_count == count->tally_room) {
		size_t room = 2 * count->tally_room + 1;
		void *larger = reallocarray(count->tallies, room, sizeof(tally));

		if (!larger) {
			fetch_add(count->uncounted, tally.calls);
			return;
		}
		count->tallies = larger;
		count->tally_room = room;
	}
	count->tallies[count->tally_count++] = tally;
}

static void harvest_table(struct count *count, struct table *table,
			  const struct count_module *module)
{
	for (struct cell *cell = table->cells; cell < table->cells + (1UL << table->bits); cell++) {
		struct count_tally tally = { READ_ONCE(cell->address), .module = module };

		if (!READ_ONCE(cell->calls) ||
		    (module && (tally.address < module->start || tally.address >= module->end)))
			continue;
		tally.calls = __atomic_exchange_n(&cell->calls, 0, __ATOMIC_RELAXED);
		add_tally(count, tally);
	}
}

/* Moves a module's counts, or with NULL all, out of the tables. */
static void harvest(struct count *count, const struct count_module *module)
{
	for (size_t i = 0; i < ARRAY_SIZE(count->chains); i++) {
		for (struct table *table = load_acquire(count->chains[i]); table;
		     table = load_acquire(table->next))
			harvest_table(count, table, module);
	}
}

static void on_load(void *state, const struct xcap_module_event *event)
{
	struct count_module *module = malloc(sizeof(*module));
	struct count *count = state;

	if (!module)
		return;
	*module = (struct count_module){
		.next = count->modules,
		.start = event->start,
		.end = event->end,
		.bias = event->bias,
		.path = realpath(event->path, NULL) ?: strdup(event->path),
	};
	count->modules = module;
}

/* Now, as another module may get its addresses. */
static void on_unload(void *state, const struct xcap_module_event *event)
{
	struct count *count = state;

	for (struct count_module *module = count->modules; module; module = module->next) {
		if (!module->unloaded && module->start == event->start) {
			module->unloaded = true;
			harvest(count, module);
		}
	}
}

static void clear(void *state)
{
	struct count *count = state;

	for (size_t i = 0; i < ARRAY_SIZE(count->chains); i++) {
		while (count->chains[i]) {
			struct table *table = count->chains[i];

			count->chains[i] = table->next;
			munmap(table, table_size(table->bits));
		}
	}
	count->tally_count = 0;
	count->uncounted = 0;
}

static int open_output(const char *path)
{
	return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
}

/* In one write, as the children of the process append their own tables. */
static void write_out(struct count *count)
{
	u64 uncounted = count->uncounted + count->host->missed(count->host);
	char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	int fd;

	if (!out)
		return;
	fprintf(out, "# calls in process %d\n", getpid());
	if (uncounted)
		fprintf(out, "# not exact: %llu calls could not be counted\n", uncounted);
	count_print(out, count->tallies, count->tally_count);
	fclose(out);

	fd = count->path ? open_output(count->path) : STDERR_FILENO;
	if (fd < 0 || (count->path && fcntl(fd, F_SETFL, O_APPEND)) ||
	    write(fd, text, size) != (ssize_t)size)
		dprintf(STDERR_FILENO, "xcap: count: can't write all of %s\n",
			count->path ?: "the table");
	if (count->path && fd >= 0)
		close(fd);
	free(text);
}

static int on_attach(const struct xcap_host *host, const struct xcap_request *request, void **state)
{
	struct count *count = calloc(1, sizeof(*count));

	if (!count)
		return -ENOMEM;
	if (request->data_size) {
		int fd = open_output(request->data), err = -errno;

		if (fd < 0) {
			snprintf(request->message, XCAP_PLUGIN_MESSAGE_MAX,
				 "can't write %.400s: %s", (const char *)request->data,
				 strerror(-err));
			free(count);
			return err;
		}
		close(fd);
		count->path = realpath(request->data, NULL) ?: strdup(request->data);
	}
	count->host = host;
	*state = count;
	return 0;
}

static void on_detach(void *state, enum xcap_detach_reason reason)
{
	struct count *count = state;
	struct count_module *module;

	for (module = count->modules; module; module = module->next) {
		if (!module->unloaded)
			harvest(count, module);
	}
	harvest(count, NULL);
	if (reason != XCAP_DETACH_ABANDONED)
		write_out(count);

	clear(count);
	while ((module = count->modules)) {
		count->modules = module->next;
		free(module->path);
		free(module);
	}
	free(count->tallies);
	free(count->path);
	free(count);
}

const struct xcap_plugin xcap_plugin = {
	.size = sizeof(xcap_plugin),
	.abi = XCAP_PLUGIN_ABI,
	.name = "count",
	.flags = XCAP_PLUGIN_REENTRANT,
	.events = XCAP_ON_FUNCTION_ENTER | XCAP_ON_MODULE_LOAD | XCAP_ON_MODULE_UNLOAD,
	.attach = on_attach,
	.detach = on_detach,
	.forked = clear,
	.module_load = on_load,
	.module_unload = on_unload,
	.function_enter = on_enter,
};
