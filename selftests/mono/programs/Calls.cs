// SPDX-License-Identifier: GPL-2.0
// Calls whose numbers and callers are known.
using System;
using System.Reflection.Emit;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop {
	class Box<T> {
		public T Item;
		public void Put(T item) { Item = item; }
	}
}

class Calls {
	delegate void Callback();
	delegate int Made();

	[DllImport("native")]
	static extern void native_visit(Callback callback);

	static int Fib(int n) { return n < 2 ? n : Fib(n - 1) + Fib(n - 2); }
	static int Twice(int n) { return 2 * n; }
	static string Twice(string text) { return text + text; }
	static T Same<T>(T value) { return value; }

	static void Throw() { throw new InvalidOperationException(); }
	static int Fault(int[] missing) { return missing.Length; }
	static void Cleanup() { }
	static void Recover() { }

	static void Descend(int depth, bool fault)
	{
		try {
			if (depth > 0)
				Descend(depth - 1, fault);
			else if (fault)
				Fault(null);
			else
				Throw();
		} finally {
			Cleanup();
		}
	}

	static void Catch(bool fault)
	{
		try {
			Descend(3, fault);
		} catch (Exception) {
			Recover();
		}
	}

	// The exception leaves frames of the precompiled class library.
	static void CatchFromLibrary()
	{
		try {
			int.Parse("x");
		} catch (FormatException) {
			Recover();
		}
	}

	static void Step() { }

	static void Work(object steps)
	{
		for (int i = 0; i < (int)steps; i++)
			Step();
	}

	static void Threads()
	{
		var threads = new Thread[3];

		for (int i = 0; i < threads.Length; i++) {
			threads[i] = new Thread(Work) { Name = "worker" + i };
			threads[i].Start(1000 * (i + 1));
		}
		foreach (var thread in threads)
			thread.Join();
	}

	static void CalledBack() { }
	static void GoNative() { native_visit(CalledBack); }

	static void RunMade(string name)
	{
		var method = new DynamicMethod(name, typeof(int), null);
		var code = method.GetILGenerator();

		code.Emit(OpCodes.Ldc_I4_1);
		code.Emit(OpCodes.Ret);
		((Made)method.CreateDelegate(typeof(Made)))();
	}

	public static int Landing() { return 1; }

	static void TailCall()
	{
		var method = new DynamicMethod("Leaping", typeof(int), null, typeof(Calls));
		var code = method.GetILGenerator();

		code.Emit(OpCodes.Tailcall);
		code.Emit(OpCodes.Call, typeof(Calls).GetMethod("Landing"));
		code.Emit(OpCodes.Ret);
		((Made)method.CreateDelegate(typeof(Made)))();
	}

	static void Main()
	{
		Console.WriteLine(Fib(10) + Twice(Twice("a").Length));
		for (int i = 0; i < 5; i++) {
			new Shop.Box<int>().Put(Same(i));
			new Shop.Box<string>().Put(Same("a"));
			new Shop.Box<object>().Put(null);
			Catch(i == 0);
		}
		CatchFromLibrary();
		Threads();
		GoNative();
		TailCall();
		// Each is freed, so that a later one may get its address.
		for (int i = 0; i < 12; i++) {
			RunMade("Made" + i);
			GC.Collect();
			GC.WaitForPendingFinalizers();
		}
	}
}
