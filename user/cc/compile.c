// SPDX-License-Identifier: MIT
/* The flags that make a compiler call the probes. A link gets them too: LTO compiles there. */
#include "cc/command.h"
#include "cc/fastcap.h"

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

static void add_fastcap(struct cc_command *command)
{
	const struct cc_request *request = &command->request;

	/* That folder's `as` is xcap-cc. It goes ahead of any -B of the user's. */
	*xcap_array_insert(&command->words, command->compiler + 1) =
		xcap_format("-B%s/lib/xcap/fastcap/", command->prefix);
	/* Any other assembler refuses this. LTO would want it alike in all objects. */
	if (!request->lto)
		cc_command_add(command, "-Wa," CC_FASTCAP_OPTION);
	if (!request->clang) {
		/* The RTL, as comments, tells whether a tail call has arguments on the stack. */
		cc_command_add(command, "-dP");
		return;
	}
	cc_command_add(command, "-fno-integrated-as");
	/* clang would keep GOT entries in registers, and such a call has no name. */
	if (request->no_plt) {
		cc_command_add(command, "-fplt");
		cc_command_add(command, "-Wa," CC_NO_PLT_OPTION);
	}
}

void cc_add_compile_flags(struct cc_command *command)
{
	const struct cc_request *request = &command->request;

	/* gcc 12 writes the call of _penter in AT&T syntax, whatever -masm says. */
	if (request->clang || request->instruments || request->probes == CC_PROBES_CALLCAP ||
	    (request->intel_syntax && request->probes == CC_PROBES_DEFAULT))
		add_callcap(command);
	else
		add_penter(command);
	if (request->fastcap)
		add_fastcap(command);
	cc_command_add(command, "-idirafter");
	cc_command_add(command, "%s/include", command->prefix);
}
