// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "capture/imports.h"
#include "capture/aliases.h"
#include "capture/peers.h"
#include "control/procfs.h"

#define PRUNE_FROM 64

struct xcap_peer *xcap_peers_get(struct xcap_peers *peers, u32 serial)
{
	struct xcap_peer *peer = xcap_map_find(&peers->by_serial, serial);

	if (!peer) {
		peer = xcap_new(struct xcap_peer);
		peer->serial = serial;
		/* Until it says who it is, it gets nobody's rights. */
		peer->owner = (struct xcap_owner){ .uid = UINT16_MAX - 1, .gid = UINT16_MAX - 1 };
		xcap_map_put(&peers->by_serial, serial, peer);
	}
	return peer;
}

static u64 pid_key(const struct xcap_peer *peer)
{
	return peer->pid_namespace << 32 | peer->pid;
}

static void mark_dead(const struct xcap_peers *peers, struct xcap_peer *peer)
{
	peer->dead = true;
	peer->ended = peer->ended ?: peers->now;
}

/* Returns 0 if it is gone, or can't be seen from here. */
static u32 find_outer_pid(const struct xcap_peer *peer)
{
	DIR *proc = opendir("/proc");
	const struct dirent *entry;
	u32 found = 0;

	while (proc && !found && (entry = readdir(proc))) {
		u32 pid = strtoul(entry->d_name, NULL, 10);

		if (pid && xcap_procfs_pid_namespace(pid) == peer->pid_namespace &&
		    xcap_innermost_id(pid) == peer->pid)
			found = pid;
	}
	if (proc)
		closedir(proc);
	return found;
}

void xcap_peers_add_process(struct xcap_peers *peers, const struct xcap_note_process *note)
{
	struct xcap_peer *peer = xcap_peers_get(peers, note->process), *before;

	if (peer->pid || !note->pid || note->pid > INT32_MAX)
		return;
	peer->pid = note->pid;
	peer->pid_namespace = note->pid_namespace;
	peer->image = note->image;
	peer->owner = (struct xcap_owner){ .uid = note->uid, .gid = note->gid };
	if (!peer->pid_namespace)
		return;
	/* One that is not found may only be hidden from us, so it is never taken for dead. */
	if (peer->pid_namespace == peers->own_namespace)
		peer->owner.pid = peer->pid;
	else if (peers->now)
		peer->owner.pid = find_outer_pid(peer);

	before = xcap_map_find(&peers->by_pid, pid_key(peer));
	if (before && before->image != peer->image)
		mark_dead(peers, before);
	xcap_map_put(&peers->by_pid, pid_key(peer), peer);
}

void xcap_peers_add_module(struct xcap_peers *peers, const struct xcap_note_module *note,
			   const char *path)
{
	struct xcap_peer *peer = xcap_peers_get(peers, note->process);
	u64 until;
	size_t place = xcap_peer_epoch(peer, note->time, &until);

	*xcap_array_insert(&peer->mappings, place) = (struct xcap_mapping){
		note->time,
		note->start,
		note->end,
		note->bias,
		*path ? xcap_binaries_add(&peers->binaries, note, path, peer->owner) : NULL,
	};
}

void xcap_peers_add_function(struct xcap_peers *peers, const struct xcap_note_function *note,
			     const char *module, const char *name)
{
	xcap_map_set(&xcap_peers_get(peers, note->process)->runtime_sites, note->id,
		     xcap_runtime_code_site(&peers->runtime_code, peers->binaries.names, module,
					    name));
}

void xcap_peers_check(struct xcap_peers *peers)
{
	struct xcap_peer *peer;

	xcap_map_for_each(peer, &peers->by_serial) {
		if (!peer->dead && peer->owner.pid && kill((pid_t)peer->owner.pid, 0) &&
		    errno == ESRCH)
			mark_dead(peers, peer);
	}
}

static void free_peer(struct xcap_peer *peer)
{
	xcap_array_free(&peer->mappings);
	xcap_map_free(&peer->runtime_sites);
	xcap_map_free_values(&peer->threads);
}

void xcap_peers_remove(struct xcap_peers *peers, struct xcap_peer *peer)
{
	if (xcap_map_find(&peers->by_pid, pid_key(peer)) == peer)
		xcap_map_put(&peers->by_pid, pid_key(peer), NULL);
	xcap_map_put(&peers->by_serial, peer->serial, NULL);
	free_peer(peer);
	free(peer);
}

void xcap_peers_free(struct xcap_peers *peers)
{
	struct xcap_peer *peer;

	xcap_map_for_each(peer, &peers->by_serial)
		free_peer(peer);
	xcap_map_free_values(&peers->by_serial);
	xcap_map_free(&peers->by_pid);
	xcap_binaries_free(&peers->binaries);
	xcap_runtime_code_free(&peers->runtime_code);
}

size_t xcap_peer_epoch(const struct xcap_peer *peer, u64 ticks, u64 *until)
{
	size_t low = 0, high = peer->mappings.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (peer->mappings.at[middle].time <= ticks)
			low = middle + 1;
		else
			high = middle;
	}
	*until = low < peer->mappings.count ? peer->mappings.at[low].time : UINT64_MAX;
	return low;
}

u32 xcap_peer_site(struct xcap_peers *peers, const struct xcap_peer *peer, size_t epoch, u64 word)
{
	u64 address = word & XCAP_ADDRESS_MASK;

	if (address & XCAP_RUNTIME_CODE)
		return xcap_map_get(&peer->runtime_sites, address - XCAP_RUNTIME_CODE) ?:
			       xcap_binaries_site(&peers->binaries, NULL, word);
	for (size_t i = epoch; i--;) {
		const struct xcap_mapping *mapping = &peer->mappings.at[i];

		if (address < mapping->start || address >= mapping->end)
			continue;
		if (!mapping->binary)
			break;
		word = (word - address) | ((address - mapping->bias) & XCAP_ADDRESS_MASK);
		if (xcap_record_names_callee(word))
			return xcap_imports_site(&peers->binaries, mapping->binary, word,
						 peer->mappings.at, epoch);
		return xcap_binaries_site(&peers->binaries, mapping->binary, word);
	}
	return xcap_binaries_site(&peers->binaries, NULL, word);
}

static bool overlap(const struct xcap_mapping *a, const struct xcap_mapping *b)
{
	return a->start < b->end && b->start < a->end;
}

void xcap_peer_prune(struct xcap_peer *peer, u64 ticks)
{
	u64 until;
	size_t past = xcap_peer_epoch(peer, ticks, &until), kept = past;
	struct xcap_mapping *mappings = peer->mappings.at;

	if (past < PRUNE_FROM + 2 * peer->pruned_at)
		return;
	for (size_t i = past; i--;) {
		size_t later = kept;

		while (later < past && !overlap(&mappings[i], &mappings[later]))
			later++;
		if (later == past)
			mappings[--kept] = mappings[i];
	}
	xcap_array_remove(&peer->mappings, 0, kept);
	peer->pruned_at = past - kept;
}
