// SPDX-License-Identifier: GPL-2.0
/* Keeps an object from each library that it is given, and unloads all but the last. */
#include <dlfcn.h>

#include "subject.h"

#ifdef MAKE
/* Too large for the static block. */
__thread void *volatile scratch[4096];

static SITE void make_scratch(void)
{
	scratch[4000] = calloc(1, 64);
}

SITE void *MAKE(void)
{
	make_scratch();
	return used(calloc(1, 40));
}
#else
void *made[8];

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2) {
		void *library = dlopen(argv[i], RTLD_NOW);

		made[i] = ((void *(*)(void))dlsym(library, argv[i + 1]))();
		if (i + 2 < argc)
			dlclose(library);
	}
	wipe_stack();
	return say_and_wait(0);
}
#endif
