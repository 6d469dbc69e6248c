// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "client/client.h"
#include "control/procfs.h"
#include "util/json.h"
#include "xcapctl/live.h"

#define ANSWER_MS 1000
#define LIBRARY "/libxcap.so."

static const char help[] =
	"Usage: xcapctl ps [--json]\n"
	"\n"
	"Lists the processes that have the agent or libxcap, with their plug-ins, and\n"
	"clears the sockets that crashes have left.\n"
	"\n"
	"Example:\n"
	"  xcapctl ps\n";

static const struct option options[] = {
	{ "json", no_argument, NULL, OPTION_JSON },
	{ 0 },
};

struct process {
	int pid;
	bool has_agent;
	bool answered;
	char name[32];
	struct xcap_plugin_list list;
};

static bool has_libxcap(int pid)
{
	char path[PATH_MAX], *line = NULL;
	bool found = false;
	size_t size = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	maps = fopen(path, "re");
	if (!maps)
		return false;
	while (!found && getline(&line, &size, maps) > 0)
		found = strstr(line, LIBRARY);
	free(line);
	fclose(maps);
	return found;
}

/* Returns whether it is to be listed. */
static bool examine(struct process *process, int pid)
{
	int err = xcap_client_list(pid, ANSWER_MS, &process->list);
	char path[PATH_MAX];

	process->pid = pid;
	process->answered = !err;
	process->has_agent = !err || err == -ETIMEDOUT || err == -EPROTO;
	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	xcap_procfs_read(path, process->name, sizeof(process->name));
	process->name[strcspn(process->name, "\n")] = '\0';
	return process->has_agent || has_libxcap(pid);
}

static void put_json(struct xcap_json *json, const struct process *process)
{
	xcap_json_open(json, NULL, '{');
	xcap_json_number(json, "pid", process->pid);
	xcap_json_string(json, "name", process->name);
	xcap_json_bool(json, "agent", process->has_agent);
	if (process->has_agent && !process->answered) {
		xcap_json_string(json, "plugins", NULL);
		xcap_json_close(json, '}');
		return;
	}
	xcap_json_open(json, "plugins", '[');
	for (u32 i = 0; i < process->list.count; i++) {
		const struct xcap_listed_plugin *plugin = &process->list.plugins[i];

		xcap_json_open(json, NULL, '{');
		xcap_json_number(json, "id", plugin->id);
		xcap_json_string(json, "name", plugin->name);
		xcap_json_bool(json, "silent", plugin->flags & XCAP_LISTED_SILENT);
		xcap_json_close(json, '}');
	}
	xcap_json_close(json, ']');
	xcap_json_close(json, '}');
}

static void put_line(const struct process *process)
{
	printf("%8d  %-5s  ", process->pid, process->has_agent ? "yes" : "no");
	cli_put_text(process->name);
	if (process->list.count || process->has_agent != process->answered)
		printf("%*s", max(16 - (int)strlen(process->name), 0), "");
	if (process->has_agent != process->answered)
		fputs(" (no answer)", stdout);
	for (u32 i = 0; i < process->list.count; i++) {
		const struct xcap_listed_plugin *plugin = &process->list.plugins[i];

		printf(" %u:", plugin->id);
		cli_put_text(plugin->name);
		if (plugin->flags & XCAP_LISTED_SILENT)
			fputs(" (silent)", stdout);
	}
	putchar('\n');
}

static int run(int argc, char **argv)
{
	struct xcap_json json = { 0 };
	struct process process;
	struct dirent *entry;
	bool as_json = false;
	DIR *proc;

	while (cli_next_option(argc, argv) != -1)
		as_json = true;
	cli_limit_operands(argc, argv, 0);
	proc = opendir("/proc");
	if (!proc)
		return cli_fail("can't read /proc: %s", strerror(errno));
	xcap_client_sweep();

	if (as_json) {
		xcap_json_begin(&json, stdout);
		xcap_json_open(&json, "processes", '[');
	} else {
		puts("     PID  AGENT  NAME             PLUG-INS");
	}
	while ((entry = readdir(proc))) {
		u64 pid;

		if (!xcap_parse_number(entry->d_name, INT_MAX, &pid) ||
		    !examine(&process, (int)pid))
			continue;
		if (as_json)
			put_json(&json, &process);
		else
			put_line(&process);
	}
	closedir(proc);
	if (as_json) {
		xcap_json_close(&json, ']');
		xcap_json_close(&json, '}');
	}
	return EXIT_SUCCESS;
}

const struct command command_ps = {
	"ps", "list the processes that can be reached, and their plug-ins", help, options, "", run
};
