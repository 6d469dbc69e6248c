// SPDX-License-Identifier: GPL-2.0
// Builds a known graph. It then obeys each line of its input, and answers it.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;

class Link { public Link Next; }
class Ring { public Ring Next; }
class Shared { }
class Parent { public Shared Child; }
class Heir : Parent { public long Age; }
class Cell { }
class Handled { }
class Local { }
class PerThread { }
class Paired { }
class Garbage { }
class Session { public byte[] Buffer = new byte[1000]; }
class Guest { }
class Stuck {
	~Stuck() { Heap.Finalizing.Set(); Thread.Sleep(Timeout.Infinite); }
}

struct Pair {
	public long Number;
	public Paired Value;
}

static class Cache<T> {
	public static T Only;
}

namespace Server {
	static class Registry {
		public const int Limit = 7;
		public static long Opened;
		public static List<Session> Sessions = new List<Session>();
	}
}

class Heap {
	public static readonly ManualResetEvent Finalizing = new ManualResetEvent(false);
	static Link list;
	static Ring ring;
	static Parent left, right;
	static Cell[] cells;
	static Pair pair;
	static Guest guest;
	static AppDomain domain;
	[ThreadStatic] static PerThread mine;

	static void Build()
	{
		for (int i = 0; i < 1000; i++)
			list = new Link { Next = list };
		ring = new Ring { Next = new Ring { Next = new Ring() } };
		ring.Next.Next.Next = ring;
		left = new Parent { Child = new Shared() };
		right = new Heir { Child = left.Child };
		cells = new Cell[5000];
		for (int i = 0; i < cells.Length; i++)
			cells[i] = new Cell();
		pair.Value = new Paired();
		Cache<Guid[]>.Only = new Guid[10];
		GCHandle.Alloc(new Handled());
		for (int i = 0; i < 1000; i++)
			new Garbage();
	}

	static void Open()
	{
		for (int i = 0; i < 300; i++)
			Server.Registry.Sessions.Add(new Session());
	}

	static void Hold(object ready)
	{
		var local = new Local();

		mine = new PerThread();
		((ManualResetEvent)ready).Set();
		Thread.Sleep(Timeout.Infinite);
		GC.KeepAlive(local);
	}

	// What a thread that has ended left on its stack can't pass for a reference.
	static void Apart(ThreadStart work)
	{
		var thread = new Thread(work);

		thread.Start();
		thread.Join();
	}

	static void Invite() { guest = new Guest(); }

	static void Busy()
	{
		for (int i = 0;; i++)
			new Dictionary<int, string> { { i, i.ToString() } };
	}

	static void Obey(string line)
	{
		switch (line) {
		case "open":
			Apart(Open);
			break;
		case "collect":
			GC.Collect();
			break;
		case "load":
			domain = AppDomain.CreateDomain("guests");
			domain.DoCallBack(Invite);
			break;
		case "unload":
			AppDomain.Unload(domain);
			break;
		case "busy":
			for (int i = 0; i < 2; i++)
				new Thread(Busy) { IsBackground = true }.Start();
			break;
		case "stick":
			Apart(() => new Stuck());
			do
				GC.Collect();
			while (!Finalizing.WaitOne(10));
			break;
		}
	}

	static void Main()
	{
		var ready = new ManualResetEvent(false);

		Apart(Build);
		new Thread(Hold) { Name = "holder", IsBackground = true }.Start(ready);
		ready.WaitOne();
		for (string line = "ready"; line != null; line = Console.ReadLine()) {
			Obey(line);
			Console.WriteLine(line);
		}
	}
}
