// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/array.h"
#include "xcapctl/cli.h"
#include "xcapctl/output.h"

/* Blocked, not ignored: a command that is run later gets its mask back, and its actions as they were. */
static void turn_signals_into_errors(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static void open_beside(struct output *output, const char *path)
{
	char *real = realpath(path, NULL);
	mode_t mask = umask(0);

	umask(mask);
	output->path = real ?: xcap_strdup(path);
	output->temporary = xcap_format("%.*s.xcap-XXXXXX",
					(int)(basename(output->path) - output->path), output->path);
	output->fd = mkostemp(output->temporary, O_CLOEXEC);
	if (output->fd >= 0)
		fchmod(output->fd, 0666 & ~mask);
}

int output_open(struct output *output, const char *path)
{
	struct stat st;

	turn_signals_into_errors();
	*output = (struct output){ .name = path };
	if (!strcmp(path, "-")) {
		output->name = "standard output";
		output->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (!*path || !strncmp(path, "/dev/std", strlen("/dev/std")) ||
		   !strncmp(path, "/dev/fd/", strlen("/dev/fd/")) ||
		   (!stat(path, &st) && !S_ISREG(st.st_mode))) {
		output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	} else {
		open_beside(output, path);
	}
	if (output->fd < 0) {
		cli_say("can't write %s: %s; name another file with -o", output->name,
			strerror(errno));
		free(output->path);
		free(output->temporary);
		return EXIT_FAILURE;
	}
	return 0;
}

int output_commit(struct output *output)
{
	char *old;
	bool done;

	if (!output->temporary)
		return 0;
	old = xcap_format("%s.old", output->path);
	done = (!rename(output->path, old) || errno == ENOENT) &&
	       !rename(output->temporary, output->path);
	if (!done)
		cli_say("can't put the new %s in place: %s; it is %s instead", output->name,
			strerror(errno), output->temporary);
	free(old);
	free(output->temporary);
	output->temporary = NULL;
	return done ? 0 : EXIT_FAILURE;
}

int output_close(struct output *output)
{
	int err = close(output->fd) ? -errno : 0;

	if (output->temporary)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	return err;
}

void output_explain(const struct output *output, int err, const char *advice)
{
	cli_say("can't write %s: %s; %s", output->name,
		err == -EPIPE ? "the pipe was closed (Broken pipe)" : strerror(-err), advice);
}
