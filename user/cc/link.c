// SPDX-License-Identifier: MIT
/* What a program or a shared library is linked with: the stub and libxcap. */
#include "cc/command.h"

/* As in the stub's wrap_libc.S. */
static const char *const wrapped[] = {
	"longjmp",     "_longjmp", "siglongjmp",  "__longjmp_chk", "setcontext",
	"swapcontext", "vfork",	   "sigaltstack", "makecontext",
};

/* The loader finds these itself. As a run path, one would hide the libraries in /usr/local. */
static const char *const system_libdirs[] = { "/usr/lib", "/usr/lib64", "/usr/lib/x86_64-linux-gnu",
					      NULL };

/* Through -Xlinker, so that no -x applies to it and a comma in the path does no harm. */
static void add_file(struct cc_command *command, const char *name)
{
	cc_command_add(command, "-Xlinker");
	cc_command_add(command, "%s/%s", command->libdir, name);
}

static void add_stub(struct cc_command *command)
{
	const struct cc_request *request = &command->request;

	add_file(command, "xcap/stub.o");
	add_file(command, request->shared ? "xcap/library.o" : "xcap/program.o");
	/* Objects may have been compiled with --xcap-fastcap, whatever this command says. */
	add_file(command, "xcap/fastcap.o");
	add_file(command, "xcap/wrap_libc.o");
	for (size_t i = 0; i < ARRAY_SIZE(wrapped); i++)
		cc_command_add(command, "-Wl,--wrap=%s", wrapped[i]);
	if (request->cxx) {
		add_file(command, "xcap/wrap_cxx.o");
		cc_command_add(command, "-Wl,--wrap=__cxa_begin_catch");
	}
}

void cc_add_link_flags(struct cc_command *command)
{
	const struct cc_request *request = &command->request;

	add_stub(command);
	if (request->is_static) {
		add_file(command, "libxcap.a");
	} else {
		/* Whatever -Bstatic the command has left in force. */
		cc_command_add(command, "-Wl,--push-state,-Bdynamic,--no-as-needed");
		add_file(command, "libxcap.so");
		cc_command_add(command, "-Wl,--pop-state");
		if (!cc_is_among(command->libdir, system_libdirs)) {
			cc_command_add(command, "-Xlinker");
			cc_command_add(command, "-rpath=%s", command->libdir);
		}
	}
	/* libtool names the libraries itself, and so ahead of the stub. */
	if (request->no_default_libraries) {
		if (request->cxx)
			cc_command_add(command, "-lstdc++");
		cc_command_add(command, "-lc");
	}
}
