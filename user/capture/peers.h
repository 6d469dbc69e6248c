/* SPDX-License-Identifier: MIT */
/* The processes that write to a capture: what they have loaded where, and whether they live. */
#ifndef XCAP_CAPTURE_PEERS_H
#define XCAP_CAPTURE_PEERS_H

#include "capture/binaries.h"
#include "capture/runtime_code.h"
#include "trace/slice.h"

struct xcap_mapping {
	u64 time; /* in ticks; a later mapping hides an earlier one */
	u64 start;
	u64 end;
	u64 bias;
	struct xcap_binary *binary; /* NULL if nothing is there any more */
};

struct xcap_peer_thread {
	struct xcap_identity identity;
	u32 author; /* its id in its own records, which the identity may have translated */
	u64 last_time;
	u64 stack_words[2]; /* the last STACK and SIGNAL_STACK, which every chunk repeats */
	u64 slice;	    /* the last that it has a run in, and which */
	u32 run;
};

struct xcap_peer {
	u32 serial;
	u32 pid; /* in its own namespace; 0 until its note has come */
	u64 pid_namespace;
	u64 image;
	struct xcap_owner owner;
	XCAP_ARRAY(struct xcap_mapping) mappings; /* by time */
	size_t pruned_at;
	struct xcap_map runtime_sites; /* by the id of a function's note */
	struct xcap_map threads;       /* by tid */
	u64 ended;		       /* in ticks; 0 while it is not known to have */
	bool dead;		       /* certain to write no more */
	bool death_handled;
	bool cannot_park;
	u32 parked; /* how much of the list of code to park */
};

struct xcap_peers {
	struct xcap_binaries binaries;
	struct xcap_runtime_code runtime_code;
	struct xcap_map by_serial;
	struct xcap_map by_pid;
	u64 own_namespace;
	u64 now; /* in ticks, or 0 if the notes are read long after they were written */
};

never_null struct xcap_peer *xcap_peers_get(struct xcap_peers *peers, u32 serial);
void xcap_peers_add_process(struct xcap_peers *peers, const struct xcap_note_process *note);
void xcap_peers_add_module(struct xcap_peers *peers, const struct xcap_note_module *note,
			   const char *path);
void xcap_peers_add_function(struct xcap_peers *peers, const struct xcap_note_function *note,
			     const char *module, const char *name);
/* Marks those that have died. */
void xcap_peers_check(struct xcap_peers *peers);
void xcap_peers_remove(struct xcap_peers *peers, struct xcap_peer *peer);
void xcap_peers_free(struct xcap_peers *peers);

/* How many of its mappings there were at `ticks`. *until is when the next came. */
size_t xcap_peer_epoch(const struct xcap_peer *peer, u64 ticks, u64 *until);
/* The site of a call's record. */
u32 xcap_peer_site(struct xcap_peers *peers, const struct xcap_peer *peer, size_t epoch, u64 word);
/* Forgets the mappings that were hidden before `ticks`. This changes the epochs. */
void xcap_peer_prune(struct xcap_peer *peer, u64 ticks);

#endif
