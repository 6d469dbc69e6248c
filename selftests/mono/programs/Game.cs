// SPDX-License-Identifier: GPL-2.0
// Frames, of which one is slowed by collections: its own, or those of another thread.
using System;
using System.Threading;

class Node {
	public Node Next;
}

class Game {
	const int Frames = 40, SlowFrame = 20, Collections = 10;

	static Node world;
	static volatile bool collected;
	static readonly ManualResetEvent go = new ManualResetEvent(false);

	static void Collect()
	{
		for (int i = 0; i < Collections; i++)
			GC.Collect();
		collected = true;
	}

	static void Frame(int number, bool own)
	{
		if (number != SlowFrame)
			return;
		if (own)
			Collect();
		go.Set();
		while (!collected)
			continue;
	}

	static void Play(bool own)
	{
		if (!own)
			new Thread(() => { go.WaitOne(); Collect(); }) { Name = "collector" }.Start();
		for (int i = 0; i < Frames; i++)
			Frame(i, own);
	}

	// Enough survives for the collector to begin major collections by itself.
	static void Churn()
	{
		while (GC.CollectionCount(1) < 4) {
			world = null;
			Build(300000);
		}
	}

	static void Build(int nodes)
	{
		for (int i = 0; i < nodes; i++)
			world = new Node { Next = world };
	}

	static void Main(string[] arguments)
	{
		Build(600000);
		if (arguments[0] == "churn")
			Churn();
		else
			Play(arguments[0] == "own");
		Console.WriteLine("{0} {1}", GC.CollectionCount(0), GC.CollectionCount(1));
	}
}
