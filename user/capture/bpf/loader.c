// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "capture/bpf/loader.h"
#include "capture/bpf/named_event.h"
#include "hooks.skel.h"

struct queue {
	int fd;
	struct ring_buffer *ring;
	u64 lost;	  /* as far as the relay has been told */
	u32 tasklet, irq; /* the names of those that have begun */
	size_t allowance; /* of this fetch, which a busy CPU could keep from ever ending */
	struct xcap_relay *relay;
};

struct loader {
	struct xcap_relay relay;
	struct xcap_hooks *hooks;
	XCAP_ARRAY(struct queue) queues; /* by CPU */
	size_t queue_size;
};

static u32 take_name(struct queue *queue, const struct xcap_named_event *named)
{
	char name[sizeof(named->name) + 1] = "";

	memcpy(name, named->name, sizeof(named->name));
	/* A module's symbol is followed by " [module]". */
	if (named->event.kind == XCAP_RECORD_TASKLET_BEGIN)
		name[strcspn(name, " ")] = '\0';
	return xcap_relay_handler(queue->relay, name);
}

static int take_event(void *context, void *data, size_t size)
{
	struct xcap_kernel_event event = *(struct xcap_kernel_event *)data;
	struct queue *queue = context;

	if (event.kind >= XCAP_RECORD_TASKLET_BEGIN && event.kind <= XCAP_RECORD_IRQ_END) {
		/* Neither kind nests in itself, or moves to another CPU. */
		u32 *open = event.kind < XCAP_RECORD_IRQ_BEGIN ? &queue->tasklet : &queue->irq;
		u32 begun = size == sizeof(struct xcap_named_event) ? take_name(queue, data) : 0;

		event.other.tid = size == sizeof(event) ? *open : begun;
		*open = begun;
	}
	xcap_relay_add(queue->relay, &event);
	return --queue->allowance ? 0 : -EAGAIN;
}

/* The kernel passes over a program that would interrupt itself. */
static u64 count_missed_runs(const struct loader *loader)
{
	struct bpf_program *program;
	u64 missed = 0;

	for (program = NULL; (program = bpf_object__next_program(loader->hooks->obj, program));) {
		struct bpf_prog_info info = { 0 };
		u32 size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			missed += info.recursion_misses;
	}
	return missed;
}

static void fetch(struct xcap_relay *relay, bool last)
{
	struct loader *loader = container_of(relay, struct loader, relay);

	xcap_array_for_each(queue, &loader->queues) {
		size_t cpu = queue - loader->queues.at;
		u64 lost;

		queue->allowance = loader->queue_size / sizeof(struct xcap_kernel_event);
		ring_buffer__consume(queue->ring);
		lost = READ_ONCE(loader->hooks->bss->lost[cpu]);
		if (lost == queue->lost)
			continue;
		xcap_relay_add_loss(relay, cpu, lost - queue->lost);
		queue->lost = lost;
		queue->tasklet = 0;
		queue->irq = 0;
	}
	if (last)
		xcap_relay_add_loss(relay, 0, count_missed_runs(loader));
}

static void destroy(struct xcap_relay *relay)
{
	struct loader *loader = container_of(relay, struct loader, relay);

	xcap_hooks__destroy(loader->hooks);
	xcap_array_for_each(queue, &loader->queues) {
		ring_buffer__free(queue->ring);
		if (queue->fd > 0)
			close(queue->fd);
	}
	xcap_array_free(&loader->queues);
	free(loader);
}

static int load(struct loader *loader, const struct xcap_start_args *args)
{
	struct xcap_hooks *hooks;

	xcap_hooks__destroy(loader->hooks);
	hooks = xcap_hooks__open();
	loader->hooks = hooks;
	if (!hooks)
		return -errno;
	hooks->rodata->inherited = args->scope == XCAP_SCOPE_COMMAND;
	hooks->rodata->root_pid = args->scope == XCAP_SCOPE_COMMAND ? (u32)getpid() : args->pid;
	bpf_map__set_max_entries(hooks->maps.queues, loader->queues.count);
	bpf_program__set_autoload(hooks->progs.on_waking, loader->relay.sees & XCAP_SEES_WAKEUP);
	return xcap_hooks__load(hooks);
}

static int create_queue(struct loader *loader, struct queue *queue)
{
	queue->relay = &loader->relay;
	queue->fd =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, "xcap_queue", 0, 0, loader->queue_size, NULL);
	if (queue->fd < 0)
		return queue->fd;
	queue->ring = ring_buffer__new(queue->fd, take_event, queue, NULL);
	return queue->ring ? 0 : -errno;
}

static int create_queues(struct loader *loader)
{
	u32 count = loader->queues.count;
	u32 *cpus = xcap_zalloc(count, sizeof(*cpus));
	int *fds = xcap_zalloc(count, sizeof(*fds));
	int err = 0;

	for (u32 cpu = 0; cpu < count && !err; cpu++) {
		err = create_queue(loader, &loader->queues.at[cpu]);
		cpus[cpu] = cpu;
		fds[cpu] = loader->queues.at[cpu].fd;
	}
	/* All at once, as the kernel waits for a grace period after each call. */
	if (!err)
		err = bpf_map_update_batch(bpf_map__fd(loader->hooks->maps.queues), cpus, fds,
					   &count, NULL);
	free(cpus);
	free(fds);
	return err;
}

#define attach(hooks, name) \
	(((hooks)->links.name = bpf_program__attach((hooks)->progs.name)) ? 0 : -errno)

static int attach_all(struct xcap_hooks *hooks, u32 *sees)
{
	int err = attach(hooks, on_fork) ?: attach(hooks, on_switch);

	if (*sees & XCAP_SEES_WAKEUP)
		err = err ?: attach(hooks, on_waking) ?: attach(hooks, on_migrate);
	if (err || !(*sees & XCAP_SEES_SOFTIRQ))
		return err;
	/* The ends first, so that nothing begins and never ends. */
	err = attach(hooks, on_tasklet_exit) ?: attach(hooks, on_tasklet_entry);
	if (err == -ENOENT) {
		*sees &= ~XCAP_SEES_TASKLET;
		err = 0;
	}
	err = err ?: attach(hooks, on_softirq_exit) ?: attach(hooks, on_softirq_entry);
	return err ?: attach(hooks, on_irq_exit) ?: attach(hooks, on_irq_entry);
}

static int find_root(struct xcap_hooks *hooks)
{
	int err = attach(hooks, find_root);
	int fd = err ?: bpf_iter_create(bpf_link__fd(hooks->links.find_root));
	char nothing;

	if (fd < 0)
		return fd;
	do {
		err = read(fd, &nothing, 1) < 0 ? -errno : 0;
	} while (err == -EAGAIN);
	close(fd);
	return err ?: hooks->bss->global_root ? 0 : -ESRCH;
}

int xcap_bpf_load(struct xcap_relay **relay, const struct xcap_start_args *args)
{
	struct loader *loader = xcap_new(struct loader);
	u32 sees = XCAP_SEES_SWITCH | XCAP_SEES_WAKEUP | XCAP_SEES_OTHERS;
	int cpus, err;

	if (!getenv("XCAP_BPF_LOG"))
		libbpf_set_print(NULL);
	if (args->flags & XCAP_START_SOFTIRQ)
		sees |= XCAP_SEES_SOFTIRQ | XCAP_SEES_TASKLET | XCAP_SEES_IRQ;
	loader->relay = (struct xcap_relay){ "bpf", sees, fetch, destroy };
	loader->queue_size = xcap_relay_queue_size(args);
	*relay = &loader->relay;
	cpus = libbpf_num_possible_cpus();
	if (cpus < 0)
		return cpus;
	xcap_array_extend(&loader->queues, min(cpus, XCAP_BPF_CPUS_MAX));

	err = load(loader, args);
	/* Telling a waker from an interrupt takes a variable that only CONFIG_KALLSYMS_ALL shows. */
	if (err && err != -EPERM && err != -ENOMEM) {
		loader->relay.sees &= ~XCAP_SEES_WAKEUP;
		err = load(loader, args);
	}
	err = err ?: create_queues(loader);
	err = err ?: attach_all(loader->hooks, &loader->relay.sees);
	/* Until now the programs find no member, and so they all begin at one moment. */
	return err ?: find_root(loader->hooks);
}
