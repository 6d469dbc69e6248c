// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/live_code.h"
#include "control/registry.h"
#include "trace/elf_file.h"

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
