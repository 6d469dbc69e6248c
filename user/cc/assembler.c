// SPDX-License-Identifier: MIT
/* Standing in for the assembler: takes its input, and runs the real one on what is made of it. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cc/command.h"
#include "cc/fastcap.h"

static const char *const takes_value[] = { "-o",   "-I", "--defsym", "--debug-prefix-map",
					   "--MD", NULL };
static const char *const not_for_us[] = { "--32", "--x32", "--version", "--help", NULL };

static int fail(const char *action, const char *object)
{
	fprintf(stderr, "xcap-cc: can't %s %s: %s\n", action, object, strerror(errno));
	return EXIT_FAILURE;
}

static bool is_other_program(const char *path)
{
	struct stat self, other;

	return !access(path, X_OK) && !stat(path, &other) && !stat("/proc/self/exe", &self) &&
	       S_ISREG(other.st_mode) &&
	       (self.st_dev != other.st_dev || self.st_ino != other.st_ino);
}

/* Where the compiler would have looked next; gcc lists its own folders in COMPILER_PATH. */
static int run_assembler(char **argv)
{
	char *folders = xcap_format("%s:%s", getenv("COMPILER_PATH") ?: "",
				    getenv("PATH") ?: "/usr/bin:/bin");

	for (char *folder = strtok(folders, ":"); folder; folder = strtok(NULL, ":")) {
		argv[0] = xcap_format("%s/as", folder);
		if (is_other_program(argv[0]))
			execv(argv[0], argv);
		free(argv[0]);
	}
	free(folders);
	fputs("xcap-cc: --xcap-fastcap needs the GNU assembler, as; install binutils\n", stderr);
	return EXIT_FAILURE;
}

static char *read_all(FILE *file, size_t *size)
{
	char *text = NULL, piece[65536];
	FILE *copy = open_memstream(&text, size);
	size_t count;

	while (copy && (count = fread(piece, 1, sizeof(piece), file)))
		fwrite(piece, 1, count, copy);
	return !copy || fclose(copy) || ferror(file) ? NULL : text;
}

/* Makes the result standard input. Returns 1, 0 if the file can serve as it is, or -1. */
static int rewrite_input(const char *path, bool no_plt)
{
	FILE *in = path ? freopen(path, "r", stdin) : stdin;
	FILE *out = fdopen(memfd_create("xcap-cc", 0), "w");
	size_t size;
	char *text = in && out ? read_all(in, &size) : NULL, *copy;
	bool changed;

	if (!text)
		return -1;
	/* clang's comments may hold any byte. */
	copy = xcap_zalloc(size + 1, 1);
	for (size_t i = 0; i < size; i++)
		copy[i] = text[i] ?: ' ';
	changed = cc_fastcap_rewrite(copy, no_plt, out);
	if (!changed && !path)
		fwrite(text, 1, size, out);
	free(copy);
	free(text);
	if (fflush(out) || ferror(out) || fseek(out, 0, SEEK_SET) ||
	    dup2(fileno(out), STDIN_FILENO) < 0)
		return -1;
	return changed;
}

int cc_assembler_main(char **argv)
{
	bool no_plt = false, ours = true;
	char **kept = argv + 1, **input = NULL;
	const char *path;
	int changed;

	for (char **word = argv + 1; *word; word++) {
		no_plt |= !strcmp(*word, CC_NO_PLT_OPTION);
		if (!strcmp(*word, CC_NO_PLT_OPTION) || !strcmp(*word, CC_FASTCAP_OPTION))
			continue;
		ours &= !cc_is_among(*word, not_for_us);
		if (!strchr("-@", **word) && !cc_is_among(kept[-1], takes_value))
			input = kept;
		*kept++ = *word;
	}
	*kept = NULL;
	if (!ours)
		return run_assembler(argv);

	path = input ? *input : NULL;
	changed = rewrite_input(path, no_plt);
	if (changed < 0)
		return fail("rewrite", path ?: "standard input");
	if (changed && input)
		*input = "-";
	return run_assembler(argv);
}
