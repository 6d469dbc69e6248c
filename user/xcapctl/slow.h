/* SPDX-License-Identifier: MIT */
/* The two outputs of `xcapctl slow`. */
#ifndef XCAP_XCAPCTL_SLOW_H
#define XCAP_XCAPCTL_SLOW_H

#include "analysis/slow.h"
#include "xcapctl/reading.h"

void slow_print_text(const struct reading *reading, const struct xcap_slow *slow);
void slow_print_json(const struct reading *reading, const struct xcap_slow *slow);

#endif
