// SPDX-License-Identifier: GPL-2.0
// Runs where Chromium shows the worker of its Memory panel, and loads a snapshot with that code.
async function load(text) {
	const worker = await import(location.href);
	const events = [];
	const loader = new worker.HeapSnapshotLoader.HeapSnapshotLoader({
		sendEvent: (name, data) => events.push([name, data]),
	});
	const channel = new MessageChannel();

	new worker.HeapSnapshot.SecondaryInitManager(channel.port1);
	loader.write(text);
	loader.close();
	const snapshot = await loader.buildSnapshot(channel.port2);
	const nodes = [];

	for (const at = snapshot.allNodes(); at.hasNext(); at.next()) {
		const node = at.item();
		const edges = [];

		for (const edge = node.edges(); edge.hasNext(); edge.next())
			edges.push([edge.item().name(), edge.item().node().name()]);
		nodes.push({
			name: node.name(), id: node.id(), size: node.selfSize(),
			retained: node.retainedSize(), edges,
		});
	}
	return { nodes, problems: events.filter(([name]) => name === "BrokenSnapshot") };
}

const [text, done] = arguments;

load(text).then(done, error => done({ problems: [error.stack] }));
