// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control/feed.h"
#include "xcapctl/child.h"
#include "xcapctl/cli.h"
#include "xcapctl/libraries.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

void child_init(struct child *child, char **argv)
{
	static const int awaited[] = {
		SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2
	};

	*child = (struct child){ .argv = argv };
	sigprocmask(SIG_BLOCK, NULL, &child->original_mask);
	sigemptyset(&child->awaited);
	for (size_t i = 0; i < ARRAY_SIZE(awaited); i++)
		sigaddset(&child->awaited, awaited[i]);
}

static __attribute__((noreturn)) void become_command(const struct child *child, const char *token,
						     int gate, int report)
{
	char go;
	int err;

	if (read(gate, &go, 1) != 1)
		_exit(EXIT_OWN_FAILURE);
	if (token)
		setenv(XCAP_TOKEN_VARIABLE, token, true);
	else
		unsetenv(XCAP_TOKEN_VARIABLE);
	libraries_offer_to_mono(child->argv);
	sigaction(SIGCHLD, &child->original_sigchld, NULL);
	sigprocmask(SIG_SETMASK, &child->original_mask, NULL);
	execvp(child->argv[0], child->argv);
	err = errno;
	_exit(write(report, &err, sizeof(err)) > 0 && err == ENOENT ? EXIT_NOT_FOUND :
								      EXIT_CANNOT_RUN);
}

int child_create(struct child *child, const char *token)
{
	int gate[2], report[2];

	/* Orphans then stay our descendants, which is how they know their capture. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &child->original_sigchld);
	sigprocmask(SIG_BLOCK, &child->awaited, NULL);
	if (pipe2(gate, O_CLOEXEC) || pipe2(report, O_CLOEXEC))
		return cli_fail("can't make a pipe: %s", strerror(errno));
	child->pid = fork();
	if (child->pid < 0)
		return cli_fail("can't start a process: %s", strerror(errno));
	if (!child->pid) {
		close(gate[1]);
		become_command(child, token, gate[0], report[1]);
	}
	close(gate[0]);
	close(report[1]);
	child->gate = gate[1];
	child->report = report[0];
	return 0;
}

static bool is_crash(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL ||
	       signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

static void reap(struct child *child, int options)
{
	int status;
	pid_t pid;

	while (!child->exited && (pid = waitpid(-1, &status, options)) > 0) {
		status = WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) :
					       WEXITSTATUS(status);
		/* Also by the exit status, which is how a script passes on its program's crash. */
		if (is_crash(status - EXIT_SIGNALLED))
			child->crash = status - EXIT_SIGNALLED;
		if (pid != child->pid)
			continue;
		child->exited = true;
		child->status = status;
	}
}

void child_say_cannot_run(const char *command, int err)
{
	if (err == ENOENT && !strchr(command, '/'))
		cli_say("%s: command not found%s", command,
			access(command, X_OK) ? "" : "; put ./ before it to run the one here");
	else
		cli_say("can't run %s: %s", command, strerror(err));
}

int child_run(struct child *child)
{
	int err = 0;
	bool failed = write(child->gate, "", 1) == 1 && read(child->report, &err, sizeof(err)) > 0;

	close(child->gate);
	close(child->report);
	if (!failed)
		return 0;
	reap(child, 0);
	child_say_cannot_run(child->argv[0], err);
	return EXIT_FAILURE;
}

void child_cancel(struct child *child)
{
	close(child->gate);
	close(child->report);
	reap(child, 0);
}

bool child_left_others(void)
{
	pid_t pid;

	do {
		pid = waitpid(-1, NULL, WNOHANG);
	} while (pid > 0);
	return !pid;
}

void child_wait(struct child *child, u64 ns)
{
	struct timespec timeout = { (time_t)(ns / NSEC_PER_SEC), (long)(ns % NSEC_PER_SEC) };
	siginfo_t info;
	int signal = sigtimedwait(&child->awaited, &info, &timeout);

	if (signal == SIGCHLD)
		reap(child, WNOHANG);
	else if (signal == SIGUSR1)
		child->wants_snapshot = true;
	/* What the terminal sends has gone to the whole foreground group, and so to the command. */
	else if (signal > 0 && (info.si_code != SI_KERNEL || signal == SIGHUP) &&
		 info.si_pid != child->pid)
		kill(child->pid, signal);
}
