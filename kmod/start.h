/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_START_H
#define _XCAP_START_H

#include <linux/xcap.h>

struct xcap_file;

int xcap_start(struct xcap_file *file, const struct xcap_start_args *args);

#endif /* _XCAP_START_H */
