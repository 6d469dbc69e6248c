/* SPDX-License-Identifier: MIT */
/* The subcommands of `xcapctl heap`. Each one's name is both words, as in "heap report". */
#ifndef XCAP_XCAPCTL_HEAP_H
#define XCAP_XCAPCTL_HEAP_H

#include "xcapctl/cli.h"

#endif
