// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/live_code.h"
#include "client/client.h"
#include "control/park_list.h"
#include "control/procfs.h"
#include "trace/elf_file.h"

#define PIECE_SIZE 65536

/* The process chooses the path, and merely opening a device or a pipe can do harm. */
static int open_if_same(char *path, u64 inode)
{
	int handle = open(path, O_PATH | O_CLOEXEC), fd = -1;
	struct stat st;

	free(path);
	if (handle < 0)
		return -1;
	if (!fstat(handle, &st) && S_ISREG(st.st_mode) && st.st_ino == inode) {
		path = xcap_format("/proc/self/fd/%d", handle);
		fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		free(path);
	}
	close(handle);
	return fd;
}

/* The last two reach a file that has been deleted, and the last takes root. */
static int open_mapped(u32 pid, const struct xcap_code_range *range, const char *path, u64 inode)
{
	int fd = open_if_same(xcap_format("/proc/%u/root%s", pid, path), inode);

	if (fd < 0)
		fd = open_if_same(xcap_format("/proc/%u/exe", pid), inode);
	if (fd < 0)
		fd = open_if_same(xcap_format("/proc/%u/map_files/%llx-%llx", pid, range->start,
					      range->end),
				  inode);
	return fd;
}

static bool has_stub(int fd)
{
	struct xcap_elf_file file = { .fd = fd };
	bool found;

	elf_version(EV_CURRENT);
	file.elf = elf_begin(fd, ELF_C_READ, NULL);
	found = xcap_elf_section(&file, ".note.xcap");
	elf_end(file.elf);
	return found;
}

static void take_mapping(struct xcap_live_code *code, u32 pid, char *line)
{
	char *path = strchr(line, '/'), *at;
	struct xcap_code_range range = { .start = strtoull(line, &at, 16) };
	bool executable;
	u64 inode;

	if (!path)
		return;
	path[strcspn(path, "\n")] = '\0';
	range.end = strtoull(at + 1, &at, 16);
	executable = !strncmp(at, " r-xp", strlen(" r-xp"));
	range.offset = strtoull(at + strlen(" r-xp"), &at, 16);
	inode = strtoull(strchrnul(at + 1, ' '), NULL, 10);

	code->watches |=
		strstr(path, XCAP_DEVICE) || (strstr(path, "/xcap-") && strstr(path, "/control"));
	if (!executable)
		return;
	code->has_libxcap |= !!strstr(path, "/libxcap.so");
	range.fd = open_mapped(pid, &range, path, inode);
	if (range.fd < 0)
		code->incomplete = true;
	else if (has_stub(range.fd))
		*xcap_array_add(&code->probed) = range;
	else
		close(range.fd);
}

int xcap_live_code_read(struct xcap_live_code *code, u32 pid)
{
	char *line = xcap_format("/proc/%u/maps", pid);
	size_t size = strlen(line) + 1;
	FILE *maps = fopen(line, "re");
	int err = maps ? 0 : -errno;

	*code = (struct xcap_live_code){ 0 };
	while (maps && getline(&line, &size, maps) > 0)
		take_mapping(code, pid, line);
	if (maps)
		fclose(maps);
	free(line);
	return err;
}

void xcap_live_code_free(struct xcap_live_code *code)
{
	xcap_array_for_each(range, &code->probed)
		close(range->fd);
	xcap_array_free(&code->probed);
}

/*
 * A parked site differs from the file in its first byte, and has four more that don't.
 * Returns false if a write was refused.
 */
static bool unpark_piece(int memory, const struct xcap_code_range *range, u64 start)
{
	static u8 filed[PIECE_SIZE + sizeof(s32)], live[PIECE_SIZE + sizeof(s32)];
	size_t wanted = min(range->end - start, (u64)sizeof(live));
	ssize_t size =
		min(pread(memory, live, wanted, (off_t)start),
		    pread(range->fd, filed, wanted, (off_t)(range->offset + start - range->start)));

	if (size <= 0 || !memcmp(live, filed, size))
		return true;
	for (size_t i = 0; i + sizeof(s32) < (size_t)size; i++) {
		if (live[i] != filed[i] && live[i] && live[i] == xcap_opcode_parked(filed[i]) &&
		    !memcmp(live + i + 1, filed + i + 1, sizeof(s32)) &&
		    pwrite(memory, &filed[i], 1, (off_t)(start + i)) != 1)
			return false;
	}
	return true;
}

static bool unpark_all(int memory, const struct xcap_live_code *code)
{
	bool written = true;

	xcap_array_for_each(range, &code->probed) {
		for (u64 at = range->start; at < range->end; at += PIECE_SIZE)
			written &= unpark_piece(memory, range, at);
	}
	return written;
}

/*
 * With proc_mem.force_override=ptrace, only a process's tracer may write its code. To detach takes
 * a stop, which would interrupt its system calls; a tracer that exits lets go without one.
 */
static void unpark_as_tracer(u32 pid, int memory, const struct xcap_live_code *code)
{
	/* With no signal at its exit, it does not pass for one of the caller's children. */
	long tracer = syscall(SYS_clone, 0, 0, 0, 0, 0);

	if (!tracer)
		_exit(ptrace(PTRACE_SEIZE, pid, 0, 0) || !unpark_all(memory, code));
	while (tracer > 0 && waitpid((pid_t)tracer, NULL, __WCLONE) < 0 && errno == EINTR)
		;
}

void xcap_live_code_unpark(u32 pid)
{
	char *path = xcap_format("/proc/%u/mem", pid);
	/* First: after an exec, this reaches no memory, so none is written by another's map. */
	int memory = open(path, O_RDWR | O_CLOEXEC);
	struct xcap_live_code code;

	free(path);
	if (memory < 0)
		return;
	if (!xcap_client_has_agent((int)pid) && !xcap_live_code_read(&code, pid)) {
		if (!unpark_all(memory, &code))
			unpark_as_tracer(pid, memory, &code);
		xcap_live_code_free(&code);
	}
	close(memory);
}
