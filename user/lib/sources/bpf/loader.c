// SPDX-License-Identifier: MIT
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "lib/sources/bpf/context_bits.h"
#include "lib/sources/bpf/loader.h"
#include "lib/sources/bpf/named_event.h"
#include "runtime/buffer/chunk.h"

/* The skeleton needs the types above. */
#include "hooks.skel.h"

#define FAULT_COUNTERS 3

#define KERNEL_REALTIME (1U << 0)
/* A kernel has one of these two, which say how its system calls are hooked. See syscalls.h. */
#define KERNEL_RAW_SYSCALLS (1U << 1)
#define KERNEL_PERF_SYSCALLS (1U << 2)

struct cpu_queue {
	int fd;
	struct ring_buffer *ring;
	u64 lost;	  /* how many lost events the relay has been told of */
	u32 tasklet, irq; /* the name ids of the tasklet and the handler that are running */
	size_t allowance; /* events left in this fetch, which a busy CPU could make endless */
	struct xcap_relay *relay;
	struct bpf_link *counters[FAULT_COUNTERS];
};

struct hooks_loader {
	struct xcap_relay relay;
	struct xcap_hooks *hooks;
	XCAP_ARRAY(struct cpu_queue) queues; /* by CPU */
	XCAP_ARRAY(struct bpf_link *) links; /* of the groups below */
	size_t queue_size;
	u32 kernel; /* its KERNEL_* traits */
};

/* The programs whose names begin with `prefix`. */
struct group {
	const char *prefix;
	u32 sees;      /* they are loaded if this is wanted; 0 for always */
	bool optional; /* if a tracepoint is missing, the capture goes without `sees` */
	bool silent;   /* they write no events, so a run that is skipped loses none */
	u32 kernel;    /* the trait that they need, if any */
};

static const struct group groups[] = {
	{ "on_" },
	{ "waking", XCAP_SEES_WAKEUP },
	{ "wake_", XCAP_SEES_WAKE_SOURCE, .optional = true, .silent = true },
	{ "syscall_", XCAP_SEES_SYSCALL, .optional = true, .kernel = KERNEL_RAW_SYSCALLS },
	{ "perf_", XCAP_SEES_SYSCALL, .optional = true, .kernel = KERNEL_PERF_SYSCALLS },
	{ "interrupt_", XCAP_SEES_SOFTIRQ },
	{ "vector_", XCAP_SEES_IRQ },
	{ "tasklet_", XCAP_SEES_TASKLET, .optional = true },
	{ "hotplug_", XCAP_SEES_FAULTS, .optional = true, .silent = true },
	{ "realtime_", XCAP_SEES_FAULTS, .silent = true, .kernel = KERNEL_REALTIME },
	/* These two are attached in ways of their own. */
	{ "sample_", XCAP_SEES_WAKEUP, .silent = true },
	{ "fault_", XCAP_SEES_FAULTS },
};

#define TRACEPOINT_GROUPS (ARRAY_SIZE(groups) - 2)
#define SEES_WAKERS (XCAP_SEES_WAKEUP | XCAP_SEES_WAKE_SOURCE)

/* Returns NULL for find_root(). */
static const struct group *group_of(const struct bpf_program *program)
{
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
		if (!strncmp(bpf_program__name(program), groups[i].prefix,
			     strlen(groups[i].prefix)))
			return &groups[i];
	}
	return NULL;
}

/*
 * Returns the running kernel's KERNEL_* traits. Without tracefs, the raw tracepoints have to do for
 * system calls, and their skipped runs are counted.
 */
static u32 kernel_traits(void)
{
	struct utsname kernel = { 0 };
	bool takes_perf;

	uname(&kernel);
	takes_perf = strtol(kernel.release, NULL, 10) >= 7 &&
		     !access("/sys/kernel/tracing/events/raw_syscalls/sys_enter/id", R_OK);
	return (takes_perf ? KERNEL_PERF_SYSCALLS : KERNEL_RAW_SYSCALLS) |
	       (strstr(kernel.version, "PREEMPT_RT") ? KERNEL_REALTIME : 0);
}

static bool is_wanted(const struct hooks_loader *loader, const struct group *group)
{
	if (group->kernel & ~loader->kernel)
		return false;
	return !group->sees || (loader->relay.sees & group->sees);
}

static u32 take_name(struct cpu_queue *queue, const struct xcap_named_event *named, size_t size)
{
	char name[sizeof(named->name) + 1] = "";

	memcpy(name, named->name, min(size, sizeof(*named)) - sizeof(named->event));
	/* A module's symbol is followed by " [module]". */
	if (named->event.kind == XCAP_RECORD_TASKLET_BEGIN)
		name[strcspn(name, " ")] = '\0';
	return xcap_relay_handler(queue->relay, name);
}

_Static_assert(XCAP_RECORD_TASKLET_END == XCAP_RECORD_TASKLET_BEGIN + 1 &&
		       XCAP_RECORD_IRQ_BEGIN == XCAP_RECORD_TASKLET_END + 1 &&
		       XCAP_RECORD_IRQ_END == XCAP_RECORD_IRQ_BEGIN + 1,
	       "take_event() finds tasklets and interrupt handlers by their range");

static int take_event(void *context, void *data, size_t size)
{
	struct xcap_kernel_event event = *(struct xcap_kernel_event *)data;
	struct cpu_queue *queue = context;

	if (event.kind >= XCAP_RECORD_TASKLET_BEGIN && event.kind <= XCAP_RECORD_IRQ_END) {
		/* Neither kind nests in itself, or moves to another CPU. */
		u32 *open = event.kind < XCAP_RECORD_IRQ_BEGIN ? &queue->tasklet : &queue->irq;
		u32 begun = size > sizeof(event) ? take_name(queue, data, size) : 0;

		event.other.tid = size == sizeof(event) ? *open : begun;
		*open = begun;
	}
	if (xcap_record_has_details(XCAP_KERNEL_KIND(event.kind))) {
		struct xcap_detailed_event detailed = { 0 };

		memcpy(&detailed, data, min(size, sizeof(detailed)));
		xcap_relay_add_details(queue->relay, &event, &detailed.details);
	} else {
		xcap_relay_add(queue->relay, &event);
	}
	return --queue->allowance ? 0 : -EAGAIN;
}

/* The kernel skips a program that would interrupt itself. Each such run is a lost event. */
static u64 count_missed_runs(const struct hooks_loader *loader)
{
	struct bpf_program *program;
	u64 missed = 0;

	bpf_object__for_each_program(program, loader->hooks->obj) {
		const struct group *group = group_of(program);
		struct bpf_prog_info info = { 0 };
		u32 size = sizeof(info);

		/* The tick's program is skipped only if it interrupts its run for a soft timer. */
		if (!group || group->silent || program == loader->hooks->progs.on_tick)
			continue;
		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			missed += info.recursion_misses;
	}
	return missed;
}

static int open_counter(struct bpf_link **link, struct bpf_program *program, u64 config, size_t cpu)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof(attr), config,
					.sample_period = 1, .disabled = true };
	int fd = syscall(SYS_perf_event_open, &attr, -1, (int)cpu, -1, PERF_FLAG_FD_CLOEXEC), err;

	/* ENODEV means that the CPU is offline. */
	if (fd < 0)
		return errno == ENODEV ? 0 : -errno;
	/* The link takes the descriptor over. */
	*link = bpf_program__attach_perf_event(program, fd);
	if (*link)
		return 0;
	err = -errno;
	close(fd);
	return err;
}

static void detach(struct bpf_link **link)
{
	bpf_link__destroy(*link);
	*link = NULL;
}

static void close_counters(struct cpu_queue *queue)
{
	for (int i = 0; i < FAULT_COUNTERS; i++)
		detach(&queue->counters[i]);
}

/* Gives a CPU new counters of page faults. See `hotplug_steps` in faults.h. */
static int open_counters(struct hooks_loader *loader, size_t cpu)
{
	struct bpf_link **links = loader->queues.at[cpu].counters;
	const struct xcap_hooks *hooks = loader->hooks;
	u32 steps = READ_ONCE(hooks->bss->hotplug_steps[cpu]);
	int err;

	close_counters(&loader->queues.at[cpu]);
	err = open_counter(&links[0], hooks->progs.fault_begin, PERF_COUNT_SW_PAGE_FAULTS, cpu);
	if (!err)
		err = open_counter(&links[1], hooks->progs.fault_minor,
				   PERF_COUNT_SW_PAGE_FAULTS_MIN, cpu);
	if (!err)
		err = open_counter(&links[2], hooks->progs.fault_major,
				   PERF_COUNT_SW_PAGE_FAULTS_MAJ, cpu);
	if (!err)
		WRITE_ONCE(hooks->bss->reopened_at[cpu], steps);
	return err;
}

static bool lacks_counters(const struct hooks_loader *loader, size_t cpu)
{
	return (loader->relay.sees & XCAP_SEES_FAULTS) &&
	       READ_ONCE(loader->hooks->bss->hotplug_steps[cpu]) !=
		       loader->hooks->bss->reopened_at[cpu];
}

static void fetch(struct xcap_relay *relay, bool last)
{
	struct hooks_loader *loader = container_of(relay, struct hooks_loader, relay);

	xcap_array_for_each(queue, &loader->queues) {
		size_t cpu = queue - loader->queues.at;
		u64 lost;

		if (!last && lacks_counters(loader, cpu))
			open_counters(loader, cpu);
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
	struct hooks_loader *loader = container_of(relay, struct hooks_loader, relay);

	xcap_array_for_each(link, &loader->links)
		bpf_link__destroy(*link);
	xcap_array_free(&loader->links);
	xcap_array_for_each(queue, &loader->queues)
		close_counters(queue);
	xcap_hooks__destroy(loader->hooks);
	xcap_array_for_each(queue, &loader->queues) {
		ring_buffer__free(queue->ring);
		if (queue->fd > 0)
			close(queue->fd);
	}
	xcap_array_free(&loader->queues);
	free(loader);
}

static int load(struct hooks_loader *loader, const struct xcap_start_args *args)
{
	struct bpf_program *program;
	struct xcap_hooks *hooks;

	xcap_hooks__destroy(loader->hooks);
	hooks = xcap_hooks__open();
	loader->hooks = hooks;
	if (!hooks)
		return -errno;
	hooks->rodata->has_root = args->scope == XCAP_SCOPE_PID;
	hooks->rodata->inherited = xcap_start_is_inherited(args);
	hooks->rodata->root_pid = args->scope == XCAP_SCOPE_COMMAND ? (u32)getpid() : args->pid;
	bpf_map__set_max_entries(hooks->maps.queues, loader->queues.count);
	bpf_map__set_max_entries(hooks->maps.run_queues, loader->queues.count);
	bpf_object__for_each_program(program, loader->hooks->obj) {
		const struct group *group = group_of(program);

		if (group)
			bpf_program__set_autoload(program, is_wanted(loader, group));
	}
	return xcap_hooks__load(hooks);
}

/*
 * Leaves out what the kernel refuses. Wake-ups need preempt_count, which takes CONFIG_KALLSYMS_ALL.
 * System calls and faults need the most fields of the kernel's structs.
 */
static int load_most(struct hooks_loader *loader, const struct xcap_start_args *args)
{
	static const u32 left_out[] = { 0, SEES_WAKERS, XCAP_SEES_SYSCALL | XCAP_SEES_FAULTS,
					SEES_WAKERS | XCAP_SEES_SYSCALL | XCAP_SEES_FAULTS };
	u32 wanted = loader->relay.sees;
	int err = 0;

	loader->kernel = kernel_traits();
	for (size_t i = 0; i < ARRAY_SIZE(left_out); i++) {
		loader->relay.sees = wanted & ~left_out[i];
		err = load(loader, args);
		if (!err || err == -EPERM || err == -ENOMEM)
			break;
	}
	return err;
}

static int create_queue(struct hooks_loader *loader, struct cpu_queue *queue)
{
	queue->relay = &loader->relay;
	queue->fd =
		bpf_map_create(BPF_MAP_TYPE_RINGBUF, "xcap_queue", 0, 0, loader->queue_size, NULL);
	if (queue->fd < 0)
		return queue->fd;
	queue->ring = ring_buffer__new(queue->fd, take_event, queue, NULL);
	return queue->ring ? 0 : -errno;
}

static int create_queues(struct hooks_loader *loader)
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

/*
 * Makes each sampling program run, even on an idle machine. A socket's timeout expires in the
 * timer softirq, and a sleep in a hardirq. On PREEMPT_RT, the tick does the latter instead.
 */
static int cause_interrupts(void)
{
	struct timeval timeout = { .tv_usec = 1 };
	int fds[2], err = 0;
	char nothing;

	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, fds))
		return -errno;
	if (setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)))
		err = -errno;
	else
		TEMP_FAILURE_RETRY(recv(fds[0], &nothing, 1, 0));
	usleep(100);
	close(fds[0]);
	close(fds[1]);
	return err;
}

/* Returns false if the programs can't tell a wake-up by an interrupt from one by a thread. */
static bool measure_interrupt_mask(struct xcap_hooks *hooks)
{
	if (attach(hooks, sample_task) || attach(hooks, sample_softirq) ||
	    attach(hooks, sample_hardirq) || cause_interrupts())
		return false;
	hooks->bss->interrupt_mask = xcap_interrupt_mask(&hooks->bss->context_samples);
	return hooks->bss->interrupt_mask;
}

static int keep_link(struct hooks_loader *loader, struct bpf_link *link)
{
	if (!link)
		return -errno;
	*xcap_array_add(&loader->links) = link;
	return 0;
}

/* Detaches all but the first `count` links. */
static void drop_links(struct hooks_loader *loader, size_t count)
{
	while (loader->links.count > count)
		bpf_link__destroy(loader->links.at[--loader->links.count]);
}

static int attach_group(struct hooks_loader *loader, const struct group *group)
{
	size_t before = loader->links.count;
	struct bpf_program *program;
	int err = 0;

	if (!is_wanted(loader, group))
		return 0;
	bpf_object__for_each_program(program, loader->hooks->obj) {
		if (!err && group_of(program) == group)
			err = keep_link(loader, bpf_program__attach(program));
	}
	if (err != -ENOENT || !group->optional)
		return err;
	drop_links(loader, before);
	loader->relay.sees &= ~group->sees;
	return 0;
}

static void attach_faults(struct hooks_loader *loader)
{
	int err = 0;

	for (size_t cpu = 0; cpu < loader->queues.count && !err; cpu++)
		err = open_counters(loader, cpu);
	if (!err)
		return;
	xcap_array_for_each(queue, &loader->queues)
		close_counters(queue);
	loader->relay.sees &= ~XCAP_SEES_FAULTS;
}

static int attach_all(struct hooks_loader *loader)
{
	u32 *sees = &loader->relay.sees;
	int err = 0;

	if ((*sees & XCAP_SEES_WAKEUP) && !measure_interrupt_mask(loader->hooks))
		*sees &= ~SEES_WAKERS;
	for (size_t i = 0; i < TRACEPOINT_GROUPS && !err; i++)
		err = attach_group(loader, &groups[i]);
	if (!err && (*sees & XCAP_SEES_FAULTS))
		attach_faults(loader);
	loader->hooks->bss->records_migrations = *sees & XCAP_SEES_WAKEUP;
	loader->hooks->bss->knows_wake_sources = *sees & XCAP_SEES_WAKE_SOURCE;
	return err;
}

/* Runs the program that looks up the capture's process. Recording begins when it has. */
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
	struct hooks_loader *loader = xcap_new(struct hooks_loader);
	u32 sees = XCAP_SEES_SWITCH | XCAP_SEES_OTHERS | SEES_WAKERS | XCAP_SEES_SYSCALL |
		   XCAP_SEES_FAULTS | XCAP_SEES_CPU_TIME;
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

	err = load_most(loader, args);
	err = err ?: create_queues(loader);
	err = err ?: attach_all(loader);
	if (!loader->hooks)
		return err;
	/* Last, as a tracepoint that loses its only program takes a grace period to get another. */
	detach(&loader->hooks->links.sample_task);
	detach(&loader->hooks->links.sample_softirq);
	detach(&loader->hooks->links.sample_hardirq);
	/* Until now the programs find no member, and so they all begin at one moment. */
	err = err ?: find_root(loader->hooks);
	if (!err && loader->hooks->bss->sees_throttling)
		loader->relay.sees |= XCAP_SEES_THROTTLING;
	return err;
}
