/* SPDX-License-Identifier: MIT */
/* The socket that the agent listens on, and its name. */
#ifndef XCAP_AGENT_ENDPOINT_H
#define XCAP_AGENT_ENDPOINT_H

/* Returns the socket or -errno. Makes a new one if it or its name is lost, or the user changed. */
int xcap_endpoint_get(void);
/* Safe in signal handlers. */
void xcap_endpoint_unlink(void);
/* In a child of fork(): lets go of the parent's. */
void xcap_endpoint_forget(void);

#endif
