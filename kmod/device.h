/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _XCAP_DEVICE_H
#define _XCAP_DEVICE_H

int xcap_device_init(void);
void xcap_device_exit(void);

#endif /* _XCAP_DEVICE_H */
