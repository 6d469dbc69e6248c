// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/clock.h"
#include "util/array.h"
#include "xcapctl/cli.h"
#include "xcapctl/output.h"

#define DESCRIPTORS "/proc/self/fd"

/* Blocked, not ignored: a command that is run later gets its mask back, and its actions as they were. */
static void turn_signals_into_errors(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

bool output_is_standard(const char *path)
{
	struct stat named, standard;

	return !strcmp(path, "-") || (!stat(path, &named) && !fstat(STDOUT_FILENO, &standard) &&
				      !S_ISCHR(named.st_mode) && named.st_dev == standard.st_dev &&
				      named.st_ino == standard.st_ino);
}

/* With no name where the file system allows that, so that a command that is killed leaves none. */
static void open_beside(struct output *output, const char *path)
{
	char *folder;

	output->path = realpath(path, NULL) ?: xcap_strdup(path);
	folder = xcap_format("%.*s.", (int)(basename(output->path) - output->path), output->path);
	output->temporary = xcap_format("%sxcap-%d-%llx", folder, getpid(), xcap_clock_monotonic());
	output->fd = access(DESCRIPTORS, X_OK) ?
			     -1 :
			     open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
	output->nameless = output->fd >= 0;
	free(folder);
	if (!output->nameless)
		output->fd = open(output->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
}

static bool give_temporary_name(const struct output *output)
{
	char link[32];

	snprintf(link, sizeof(link), DESCRIPTORS "/%d", output->fd);
	return !linkat(AT_FDCWD, link, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW);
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
		/* Behind a descriptor's name there may be a file that the shell opened with >>. */
		output->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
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
	if (output->nameless && !give_temporary_name(output))
		return cli_fail("can't create %s: %s", output->name, strerror(errno));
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

	if (output->temporary && !output->nameless)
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
