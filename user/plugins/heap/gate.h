/* SPDX-License-Identifier: MIT */
/*
 * Keeps shots and realloc() apart. While a block moves it is in no table, and all that hangs from
 * it would look like a leak.
 */
#ifndef XCAP_PLUGINS_HEAP_GATE_H
#define XCAP_PLUGINS_HEAP_GATE_H

#include "util/base.h"

int gate_init(void);
void gate_release(void);

/* A thread passes the same address of its own to both. */
void gate_enter(const void *thread);
void gate_leave(const void *thread);

/* Returns false if a thread is still inside at the deadline. It is closed even then. */
bool gate_close(u64 deadline_ns);
void gate_open(void);

#endif
