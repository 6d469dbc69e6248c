// SPDX-License-Identifier: GPL-2.0
/*
 * Threads that load and unload libraries at once, in each mode, and a child that loads its own.
 *
 * build: for name in lazy deep apart; do $CC -shared -fPIC -DNAME=$name "$SRC" -o $name.so; done
 * build: $CC "$SRC" '-Wl,-rpath,$ORIGIN' -o program
 * calls: use>enter=62 enter>lazy=31 enter>deep=30 enter>apart=1 lazy>back=31 deep>back=30
 * calls: apart>back=1
 * unfinished: use=0 enter=0
 */
#include <dlfcn.h>

#include "hard.h"

#ifdef NAME
static CALLED void NAME(void (*back)(void))
{
	back();
	WORK();
}

void enter(void (*back)(void))
{
	NAME(back);
	WORK();
}
#else
LEAF(back)

static CALLED void use(void *library)
{
	CHECK(library);
	((void (*)(void (*)(void)))dlsym(library, "enter"))(back);
	CHECK(!dlclose(library));
}

static void *churn(void *deep)
{
	REPEAT(30)
	use(deep ? dlopen("deep.so", RTLD_NOW | RTLD_DEEPBIND) :
		   dlopen("lazy.so", RTLD_LAZY | RTLD_GLOBAL));
	return NULL;
}

int main(void)
{
	pthread_t other;

	CHECK(!pthread_create(&other, NULL, churn, &other));
	churn(NULL);
	pthread_join(other, NULL);
	if (!fork()) {
		use(dlopen("lazy.so", RTLD_LAZY));
		_exit(0);
	}
	reap(-1);
	use(dlopen("apart.so", RTLD_NOW | RTLD_NODELETE));
	return ok();
}
#endif
