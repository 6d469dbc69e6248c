// SPDX-License-Identifier: GPL-2.0
/*
 * Libraries that take each other's address, found through $ORIGIN, in a host that has no probes.
 * The last two have one path, one size and no build id, as when a plug-in is rebuilt.
 *
 * build: for name in red blue; do $CC -shared -fPIC -DNAME=$name -Wl,-z,defs "$SRC" -o $name.so; done
 * build: for name in old new; do $CC -shared -fPIC -DNAME=$name -Wl,--build-id=none "$SRC" -o $name.so; done
 * build: $PLAIN "$SRC" '-Wl,-rpath,$ORIGIN' -o program
 * calls: ->enter=8 enter>red=3 enter>blue=3 enter>old=1 enter>new=1 ->loaded=8 ->unloaded=8
 */
#include <dlfcn.h>
#include <libgen.h>

#include "hard.h"

#ifdef NAME
LEAF(NAME)

static CALLED __attribute__((constructor)) void loaded(void)
{
	WORK();
}

static CALLED __attribute__((destructor)) void unloaded(void)
{
	WORK();
}

void enter(void)
{
	NAME();
	WORK();
}
#else
static void *use(void *name)
{
	void *library = dlopen(name, RTLD_LAZY);

	CHECK(library);
	((void (*)(void))dlsym(library, "enter"))();
	CHECK(!dlclose(library));
	return NULL;
}

/* By one relative path from two folders, so that both files are still there to be read. */
static void use_as_plugin(const char *home, const char *name)
{
	char folder[] = "pluginXXXXXX", target[4096];

	snprintf(target, sizeof(target), "%s/%s", home, name);
	CHECK(mkdtemp(folder) && !chdir(folder) && !symlink(target, "plugin.so"));
	use("./plugin.so");
	CHECK(!chdir(".."));
}

int main(int argc, char **argv)
{
	const char *home = dirname(argv[0]);

	REPEAT(3)
	{
		run_thread(use, "red.so", NULL);
		use("blue.so");
	}
	use_as_plugin(home, "old.so");
	use_as_plugin(home, "new.so");
	return ok();
}
#endif
