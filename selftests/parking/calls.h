/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SELFTESTS_PARKING_CALLS_H
#define SELFTESTS_PARKING_CALLS_H

#ifdef __clang__
#define PROBED __attribute__((__noinline__))
#else
#define PROBED __attribute__((noipa))
#endif
#define PLAIN static __attribute__((no_instrument_function))

/* Keeps a call from being left out, or made a tail call. */
#define keep(value) __asm__ volatile("" : "+r"(value))

#endif
