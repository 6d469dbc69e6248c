/* SPDX-License-Identifier: MIT */
/* The libraries that xcapctl hands to a command, found from its own folder. */
#ifndef XCAP_XCAPCTL_LIBRARIES_H
#define XCAP_XCAPCTL_LIBRARIES_H

/* Returns its real path, for the caller to free; or NULL, after a message that names `what`. */
char *libraries_find(const char *name, const char *what);
/*
 * Lets `mono --profile=xcap` find its module, which Mono would otherwise pass over in silence.
 * The environment changes only for a command that asks for the module.
 */
void libraries_offer_to_mono(char **argv);

#endif
