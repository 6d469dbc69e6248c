/* SPDX-License-Identifier: MIT */
/*
 * Allocates the memory of a capture's file, since a page that a probe can't get would be a SIGBUS
 * in the program.
 *
 * Where it can, it takes huge pages for a buffer that writers go all through. Each of them has to
 * map every page that it fills, which for small pages adds a tenth to the cost of the probes.
 */
#ifndef XCAP_BUFFER_FILE_MEMORY_H
#define XCAP_BUFFER_FILE_MEMORY_H

#include "runtime/buffer/capture_handle.h"

/* Gives the empty file its size, and allocates the header's page. These return 0 or -errno. */
int xcap_file_memory_begin(int fd, u64 size);
/* Allocates the rest, once the file is mapped. `lazily` leaves most of it for later. */
int xcap_file_memory_reserve(struct xcap_capture *capture, bool lazily);
/*
 * Allocates a little more of what will soon be needed, and returns whether there is more to do now.
 * It does nothing for a capture that is allocated already, such as the module's.
 */
bool xcap_file_memory_reserve_step(struct xcap_capture *capture);
/* Faults in the payload's pages, so that no probe has to wait for that. */
void xcap_file_memory_prefault(const struct xcap_capture *capture);

#endif
