// SPDX-License-Identifier: GPL-2.0
/*
 * A stripped program and library, with their symbols behind debuglinks, in a folder with an
 * awkward name. names_test.py has the other ways to find them.
 *
 * build: mkdir -p 'für 名/.debug' && ln -sf 'für 名/my app' program && cd 'für 名'
 * build: $CC -DLIBRARY -shared -fPIC -Wl,--build-id=none "$SRC" -o libé.so
 * build: $CC "$SRC" -L. -lé '-Wl,-rpath,$ORIGIN' -o 'my app'
 * build: objcopy --only-keep-debug libé.so .debug/é.dbg && objcopy --only-keep-debug 'my app' 'my app.dbg'
 * build: objcopy -S --add-gnu-debuglink=.debug/é.dbg libé.so && objcopy -x '--add-gnu-debuglink=my app.dbg' 'my app'
 * calls: main>größe=1 größe>exported=3 exported>private=3
 * unfinished: größe=0 exported=0 private=0
 */
#include "hard.h"

void exported(void);

#ifdef LIBRARY
LEAF(private)

void exported(void)
{
	private();
	WORK();
}
#else
static CALLED void größe(void)
{
	REPEAT(3)
	exported();
}

int main(void)
{
	größe();
	return ok();
}
#endif
