// SPDX-License-Identifier: GPL-2.0
// As app.c, for Mono: 7 calls of Step().
static class App {
	[System.Runtime.CompilerServices.MethodImpl(
		System.Runtime.CompilerServices.MethodImplOptions.NoInlining)]
	static void Step() {}

	static void Main()
	{
		for (int i = 0; i < 7; i++)
			Step();
	}
}
