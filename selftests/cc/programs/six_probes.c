// SPDX-License-Identifier: GPL-2.0
/* Calls the six probes by name. Built by a plain compiler, and linked with libxcap alone. */
#include <xcap/xcap.h>

#include "plain.h"

/* Both probes lie between the arguments and their use. */
__attribute__((naked)) long with_penter(long a, long b)
{
	__asm__("call *_penter@GOTPCREL(%rip)\n"
		"lea (%rdi, %rsi), %rax\n"
		"call *_pexit@GOTPCREL(%rip)\n"
		"ret");
}

KEEP void with_callcap(void)
{
	_CAP_Enter_Function(with_callcap);
	for (int i = 0; i < 2; i++)
		CHECK(with_penter(i, 40) == 40 + i);
	for (int i = 0; i < 3; i++) {
		_CAP_Start_Profiling(with_callcap, plain_double);
		CHECK(plain_double(i) == 2L * i);
		_CAP_End_Profiling(with_callcap);
	}
	_CAP_Exit_Function(with_callcap);
}

int main(void)
{
	_CAP_Enter_Function(main);
	for (int i = 0; i < 5; i++)
		with_callcap();
	_CAP_Exit_Function(main);
	return 0;
}
