// SPDX-License-Identifier: MIT
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/live_code.h"
#include "control/procfs.h"
#include "control/registry.h"
#include "xcapctl/janitor.h"

#define PRUNE_EVERY 1024
/* The kernel closes a killed process's files one by one, and the capture's may be later. */
#define DEATH_GRACE_US 20000

struct charge {
	u32 pid; /* 0 says that the capture has ended as it should */
	u64 start_time;
};

static bool lives(const struct charge *charge)
{
	struct xcap_process_stat process;

	return !xcap_procfs_stat(charge->pid, &process) && !process.zombie &&
	       process.start_time == charge->start_time;
}

static void end_orphaned_capture(void)
{
	struct xcap_registry registry;

	usleep(DEATH_GRACE_US);
	xcap_registry_lock(&registry, xcap_registry_user());
	xcap_registry_unlock(&registry);
}

static __attribute__((noreturn)) void serve(int socket)
{
	XCAP_ARRAY(struct charge) charges = { 0 };
	struct charge charge = { .pid = 1 };
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	dup2(socket, STDIN_FILENO);
	close(socket);
	/* Whoever reads xcapctl's output must see its end. */
	close(STDOUT_FILENO);
	close(STDERR_FILENO);

	for (u64 added = 1;
	     read(STDIN_FILENO, &charge, sizeof(charge)) == sizeof(charge) && charge.pid; added++) {
		*xcap_array_add(&charges) = charge;
		for (size_t i = added % PRUNE_EVERY ? 0 : charges.count; i--;) {
			if (!lives(&charges.at[i]))
				charges.at[i] = charges.at[--charges.count];
		}
	}
	if (charge.pid)
		end_orphaned_capture();
	xcap_array_for_each(each, &charges) {
		if (lives(each))
			xcap_live_code_unpark(each->pid);
	}
	_exit(0);
}

void janitor_start(struct janitor *janitor)
{
	int ends[2];
	long pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;
	/* With no signal at its exit, it does not pass for one of the command's processes. */
	pid = syscall(SYS_clone, 0, 0, 0, 0, 0);
	if (!pid) {
		close(ends[1]);
		serve(ends[0]);
	}
	close(ends[0]);
	if (pid < 0)
		close(ends[1]);
	else
		*janitor = (struct janitor){ (pid_t)pid, ends[1] };
}

static void tell(const struct janitor *janitor, u32 pid, u64 start_time)
{
	struct charge charge;

	memset(&charge, 0, sizeof(charge));
	charge.pid = pid;
	charge.start_time = start_time;
	send(janitor->socket, &charge, sizeof(charge), MSG_NOSIGNAL);
}

void janitor_add(const struct janitor *janitor, u32 pid)
{
	struct xcap_process_stat process;

	if (janitor->pid && !xcap_procfs_stat(pid, &process))
		tell(janitor, pid, process.start_time);
}

void janitor_finish(struct janitor *janitor)
{
	if (!janitor->pid)
		return;
	tell(janitor, 0, 0);
	close(janitor->socket);
	waitpid(janitor->pid, NULL, __WCLONE);
	janitor->pid = 0;
}
