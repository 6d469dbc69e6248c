/* SPDX-License-Identifier: MIT */
/* Which capture the calling process feeds: the narrowest running one that covers it. */
#ifndef XCAP_CONTROL_FEED_H
#define XCAP_CONTROL_FEED_H

#include "control/buffer.h"

/* "UID:ID" of the file capture that a command was started under. */
#define XCAP_TOKEN_VARIABLE "XCAP_CAPTURE"
#define XCAP_TOKEN_MAX 32

struct xcap_token {
	u64 id; /* 0 for none */
	u32 uid;
};

struct xcap_feed {
	int fd;
	u32 scope;
	u64 id;
	bool in_module;
	struct xcap_select_args selected;
};

struct xcap_token xcap_token_parse(const char *text);
void xcap_token_format(char *text, struct xcap_token token);

/* `control` is the page of `uid`'s registry, or NULL. The caller closes feed->fd. */
bool xcap_feed_find(struct xcap_feed *feed, const struct xcap_control *control, u32 uid,
		    struct xcap_token token);
int xcap_feed_map(const struct xcap_feed *feed, struct xcap_buffer *buffer);

/* For a caller without probes. Succeeds, recording nothing, if it feeds no capture. */
int xcap_feed_comment(struct xcap_token token, u64 value, const char *text, bool *recorded);

#endif
