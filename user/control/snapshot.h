/* SPDX-License-Identifier: MIT */
/*
 * Snapshots of a ring that has no collector. Whoever triggers one copies the
 * buffer as it is into the registry, and `xcapctl dump` makes traces of the copies.
 */
#ifndef XCAP_CONTROL_SNAPSHOT_H
#define XCAP_CONTROL_SNAPSHOT_H

#include "control/buffer.h"

/* Each takes as much memory as the ring. */
#define XCAP_SNAPSHOTS_MAX 4
#define XCAP_SNAPSHOT_INTERVAL_NS NSEC_PER_SEC

/* A private, stopped copy of a running ring. xcap_buffer_unmap() frees it. */
int xcap_snapshot_take(struct xcap_buffer *snapshot, const struct xcap_buffer *ring);
/* Succeeds, saving nothing, past either limit. */
int xcap_snapshot_save(const struct xcap_buffer *ring, u32 uid);
/* Maps snapshot `number`, from 1, of the capture `id`. -ENOENT if there is none. */
int xcap_snapshot_map(struct xcap_buffer *snapshot, u32 uid, u64 id, u32 number);
void xcap_snapshot_remove_all(u32 uid);

#endif
