// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe/listener.h"
#include "util/bytes.h"
#include "xcapctl/child.h"
#include "xcapctl/libraries.h"
#include "xcapctl/live.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static const char help[] =
	"Usage: xcapctl run [--plugin NAME[=DATA]]... -- COMMAND...\n"
	"\n"
	"Becomes COMMAND, with the agent in it and in the programs that it starts. They\n"
	"need no probes. Plug-ins can then be attached while they run.\n"
	"\n"
	"  --plugin NAME[=DATA]  load a shipped plug-in, or one by path, before main()\n"
	"\n"
	"Example:\n"
	"  xcapctl run --plugin count=calls.txt -- ./app\n";

static const struct option options[] = {
	{ "plugin", required_argument, NULL, OPTION_PLUGIN },
	{ 0 },
};

static void put_quoted(struct xcap_bytes *list, const char *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (strchr("\\;=", text[i]))
			xcap_put_raw(list, "\\", 1);
		xcap_put_raw(list, &text[i], 1);
	}
}

static void add_plugin(struct xcap_bytes *list, const char *plugin)
{
	size_t name_size = strcspn(plugin, "=");

	if (!name_size)
		cli_usage_error("--plugin takes NAME or NAME=DATA, not '%s'", plugin);
	/* The command's children may start in other folders. */
	if (plugin[0] != '/' && memchr(plugin, '/', name_size)) {
		char *folder = getcwd(NULL, 0);

		put_quoted(list, folder ?: ".", strlen(folder ?: "."));
		xcap_put_raw(list, "/", 1);
		free(folder);
	}
	put_quoted(list, plugin, name_size);
	if (plugin[name_size]) {
		xcap_put_raw(list, "=", 1);
		put_quoted(list, plugin + name_size + 1, strlen(plugin + name_size + 1));
	}
	xcap_put_raw(list, ";", 1);
}

static int set_variable(const char *name, const char *first, const char *second)
{
	char *value;
	int err;

	if (asprintf(&value, "%s%s%s", first, second && *second ? ":" : "", second ?: "") < 0)
		return -1;
	err = setenv(name, value, true);
	free(value);
	return err;
}

static int preload_agent(void)
{
	char *path = libraries_find(XCAP_AGENT_LIBRARY, "the agent");
	int err = -1;

	if (!path)
		return err;
	if (strpbrk(path, " :"))
		cli_say("the loader can't preload %s, for its space or colon; move xcap", path);
	else
		err = set_variable("LD_PRELOAD", path, getenv("LD_PRELOAD"));
	free(path);
	return err;
}

static bool is_static(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool interpreted = false;
	GElf_Ehdr header = { 0 };
	GElf_Phdr segment;
	Elf *elf;

	if (fd < 0)
		return false;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	gelf_getehdr(elf, &header);
	for (int i = 0; i < header.e_phnum && gelf_getphdr(elf, i, &segment); i++)
		interpreted |= segment.p_type == PT_INTERP;
	elf_end(elf);
	close(fd);
	return header.e_phnum && !interpreted;
}

/* Returns whether `path` is what execvp() would take. */
static bool warn_if_out_of_reach(const char *path)
{
	struct stat st;

	if (stat(path, &st) || !S_ISREG(st.st_mode) || access(path, X_OK))
		return false;
	if (((st.st_mode & S_ISUID) && st.st_uid != getuid()) ||
	    ((st.st_mode & S_ISGID) && st.st_gid != getgid()))
		cli_say("warning: %s is setuid or setgid, so it runs without the agent", path);
	else if (is_static(path))
		cli_say("warning: %s is linked statically, so it runs without the agent", path);
	return true;
}

static void check_command(const char *command)
{
	const char *folders = getenv("PATH") ?: "";
	char path[PATH_MAX];

	if (strchr(command, '/')) {
		warn_if_out_of_reach(command);
		return;
	}
	while (*folders) {
		int size = (int)strcspn(folders, ":");

		snprintf(path, sizeof(path), "%.*s%s%s", size, folders, size ? "/" : "", command);
		if (warn_if_out_of_reach(path))
			return;
		folders += size + !!folders[size];
	}
}

static int run(int argc, char **argv)
{
	struct xcap_bytes plugins = { 0 };
	char pid[sizeof("-2147483648")];
	const char *inherited;
	int err;

	while (cli_next_option(argc, argv) != -1)
		add_plugin(&plugins, optarg);
	if (optind == argc)
		cli_usage_error("the command to run is missing");
	inherited = getenv(XCAP_PLUGINS_VARIABLE) ?: "";
	xcap_put_raw(&plugins, inherited, strlen(inherited) + 1);
	snprintf(pid, sizeof(pid), "%d", getpid());

	/* AddressSanitizer would refuse to come second. The agent hands every call on to it. */
	err = preload_agent() || setenv(XCAP_AGENT_VARIABLE, "1", true) ||
	      setenv(XCAP_RUN_VARIABLE, pid, true) ||
	      setenv(XCAP_PLUGINS_VARIABLE, (char *)plugins.at, true) ||
	      set_variable("ASAN_OPTIONS", "verify_asan_link_order=0", getenv("ASAN_OPTIONS"));
	xcap_array_free(&plugins);
	if (err)
		return EXIT_OWN_FAILURE;
	check_command(argv[optind]);
	libraries_offer_to_mono(argv + optind);
	execvp(argv[optind], argv + optind);
	err = errno;
	child_say_cannot_run(argv[optind], err);
	return err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

const struct command command_run = { "run", "become a command, with the agent for plug-ins",
				     help,  options,
				     "+",   run };
