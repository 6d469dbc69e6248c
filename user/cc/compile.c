// SPDX-License-Identifier: MIT
/* The flags that make a compiler call the probes. A link gets them too: LTO compiles there. */
#include "cc/command.h"

static void add_penter(struct cc_command *command)
{
	/* Not -pg, which on a link line brings a SIGPROF timer and gmon.out. */
	cc_command_add(command, "-fprofile");
	cc_command_add(command, "-mfentry");
	cc_command_add(command, "-mfentry-name=_penter");
	cc_command_add(command, "-minstrument-return=call");
}

static void add_callcap(struct cc_command *command)
{
	if (!command->request.instruments)
		cc_command_add(command, command->request.clang ?
						"-finstrument-functions-after-inlining" :
						"-finstrument-functions");
	/* The probes find a function's return address through its frame pointer. */
	cc_command_add(command, "-fno-omit-frame-pointer");
}

void cc_add_compile_flags(struct cc_command *command)
{
	const struct cc_request *request = &command->request;

	if (request->clang || request->instruments || request->probes == CC_PROBES_CALLCAP)
		add_callcap(command);
	else
		add_penter(command);
	cc_command_add(command, "-idirafter");
	cc_command_add(command, "%s/include", command->prefix);
}
