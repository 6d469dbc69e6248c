// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/image.h"

static const void *range(const struct xcap_image *image, u64 offset, u64 size, u64 alignment)
{
	return offset <= image->size && size <= image->size - offset && offset % alignment == 0 ?
		       image->bytes + offset :
		       NULL;
}

/* The loader maps a file that is cut short, and the process then dies of SIGBUS. */
static bool is_whole(const struct xcap_image *image)
{
	const Elf64_Ehdr *header = (const void *)image->bytes;
	const Elf64_Phdr *segments =
		range(image, header->e_phoff, header->e_phnum * sizeof(*segments), sizeof(u64));

	if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64 || !segments)
		return false;
	for (int i = 0; i < header->e_phnum; i++) {
		if (segments[i].p_filesz &&
		    !range(image, segments[i].p_offset, segments[i].p_filesz, 1))
			return false;
	}
	return true;
}

int xcap_image_open(struct xcap_image *image, const char *path)
{
	struct stat st;
	int fd, err;

	*image = (struct xcap_image){ 0 };
	if (stat(path, &st))
		return -errno;
	if (!S_ISREG(st.st_mode) || st.st_size < (off_t)sizeof(Elf64_Ehdr))
		return -ENOEXEC;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -errno;
	image->bytes = mmap(NULL, st.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	err = image->bytes == MAP_FAILED ? -errno : 0;
	close(fd);
	if (image->bytes == MAP_FAILED)
		return err;
	image->size = st.st_size;
	if (is_whole(image))
		return 0;
	xcap_image_close(image);
	return -ENOEXEC;
}

void xcap_image_close(struct xcap_image *image)
{
	if (image->size)
		munmap((void *)image->bytes, image->size);
	*image = (struct xcap_image){ 0 };
}

bool xcap_image_symbols(const struct xcap_image *image, u32 type, struct xcap_image_symbols *table)
{
	const Elf64_Ehdr *header = (const void *)image->bytes;
	const Elf64_Shdr *sections =
		range(image, header->e_shoff, header->e_shnum * sizeof(*sections), sizeof(u64));

	for (int i = 0; sections && i < header->e_shnum; i++) {
		const Elf64_Shdr *symbols = &sections[i], *names;

		if (symbols->sh_type != type || symbols->sh_link >= header->e_shnum)
			continue;
		names = &sections[symbols->sh_link];
		*table = (struct xcap_image_symbols){
			.at = range(image, symbols->sh_offset, symbols->sh_size, sizeof(u64)),
			.count = symbols->sh_size / sizeof(Elf64_Sym),
			.names = range(image, names->sh_offset, names->sh_size, 1),
			.names_size = names->sh_size,
		};
		return table->at && table->names && table->names_size &&
		       !table->names[table->names_size - 1];
	}
	return false;
}
