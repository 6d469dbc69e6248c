/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_FILE_H
#define _XCAP_FILE_H

#include <linux/spinlock.h>

struct xcap_capture;
struct xcap_user;

/* An open descriptor of the device. It has a reference to each of the three. */
struct xcap_file {
	struct xcap_user *user;
	struct xcap_capture *owned; /* of a command or a process; under xcap_mutex */
	struct xcap_capture *selected;
	spinlock_t lock; /* guards selected */
};

struct xcap_file *xcap_file_create(void);
void xcap_file_destroy(struct xcap_file *file);
void xcap_file_select(struct xcap_file *file, struct xcap_capture *capture);
struct xcap_capture *xcap_file_get_selected(struct xcap_file *file);

/* These need xcap_mutex. */
struct xcap_capture *xcap_file_default(const struct xcap_file *file);
void xcap_file_disown(struct xcap_file *file);

#endif /* _XCAP_FILE_H */
