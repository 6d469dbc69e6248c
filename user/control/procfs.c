// SPDX-License-Identifier: MIT
#include "control/procfs.h"
#include "control/sys.h"
#include "control/text.h"

#define PROC_PATH_MAX 32

enum stat_field {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_THREADS = 20,
	STAT_START_TIME = 22,
};

long xcap_procfs_read(const char *path, char *text, size_t size)
{
	int fd = xcap_sys_open(path, O_RDONLY);
	long length;

	text[0] = '\0';
	if (fd < 0)
		return fd;
	length = xcap_sys(SYS_read, fd, text, size - 1);
	xcap_sys_close(fd);
	if (length >= 0)
		text[length] = '\0';
	return length;
}

static void proc_path(char *path, u32 pid, const char *file)
{
	path = xcap_text_put(path, "/proc/");
	path = pid ? xcap_text_put_number(path, pid, 10) : xcap_text_put(path, "self");
	xcap_text_put(path, file);
}

int xcap_procfs_stat(u32 pid, struct xcap_process_stat *process)
{
	char path[PROC_PATH_MAX], text[320];
	const char *at = text;
	int field = 2;
	long length;

	xcap_zero(text, sizeof(text));
	proc_path(path, pid, "/stat");
	length = xcap_procfs_read(path, text, sizeof(text));
	if (length <= 0)
		return length ? (int)length : -ESRCH;

	*process = (struct xcap_process_stat){ .pid = xcap_text_number(&at, 10) };
	/* The name may hold anything, so count the fields from its last parenthesis. */
	for (at = text + length; at > text && *at != ')';)
		at--;
	while (*at && field < STAT_START_TIME) {
		if (*at++ != ' ')
			continue;
		field++;
		if (field == STAT_STATE)
			process->zombie = *at == 'Z';
		else if (field == STAT_PARENT)
			process->parent = xcap_text_number(&at, 10);
		else if (field == STAT_THREADS && xcap_text_number(&at, 10) > 1)
			process->zombie = false; /* only its first thread has ended */
		else if (field == STAT_START_TIME)
			process->start_time = xcap_text_number(&at, 10);
	}
	return 0;
}

u64 xcap_procfs_pid_namespace(u32 pid)
{
	char path[PROC_PATH_MAX];
	struct stat st;

	proc_path(path, pid, "/ns/pid");
	return xcap_sys_stat(AT_FDCWD, path, &st) ? 0 : st.st_ino;
}
