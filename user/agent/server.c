// SPDX-License-Identifier: MIT
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/descriptor.h"
#include "agent/plugins.h"
#include "agent/server.h"
#include "client/protocol.h"
#include "control/clock.h"
#include "control/sys.h"

struct client {
	struct xcap_descriptor socket;
	u64 serial;
	/* While it waits for a detach: */
	struct xcap_slot *leaver;
	u32 id;
	u64 deadline;
};

static struct client clients[XCAP_CLIENTS_MAX];
/* With room for a NUL after the data. */
static char inbox[XCAP_WIRE_MAX + 1];

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define for_each_client(each) \
	for (struct client *each = clients; each < clients + XCAP_CLIENTS_MAX; each++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void drop(struct client *client)
{
	xcap_descriptor_close(&client->socket);
	client->leaver = NULL;
}

/* Returns whether the client has it. */
static bool send_reply(struct client *client, struct xcap_message *reply)
{
	int socket = xcap_descriptor_get(&client->socket);
	bool sent;

	reply->header.type = XCAP_WIRE_REPLY;
	sent = socket >= 0 && !xcap_message_send(socket, reply, -1);
	drop(client);
	return sent;
}

static bool answer(struct client *client, int err, const struct xcap_outcome *outcome)
{
	struct xcap_message reply = {
		.header = { .error = -err,
			    .id = outcome->slot ? outcome->slot->host.id : client->id,
			    .result = outcome->result },
		.text = outcome->message,
	};

	return send_reply(client, &reply);
}

static void list(struct client *client)
{
	struct xcap_listed_plugin plugins[XCAP_PLUGINS_MAX] = { 0 }, *next = plugins;
	struct xcap_message reply = { .text = "", .data = plugins };

	xcap_for_each_plugin(slot) {
		if (slot->phase == SLOT_FREE)
			continue;
		next->id = slot->host.id;
		next->flags = READ_ONCE(slot->status) & STATUS_SILENCED ? XCAP_LISTED_SILENT : 0;
		memcpy(next->name, slot->name, strlen(slot->name));
		next++;
	}
	reply.header.data_size = (char *)next - (char *)plugins;
	send_reply(client, &reply);
}

static void begin_detach(struct client *client, struct xcap_slot *slot, u32 timeout_ms)
{
	xcap_plugins_dismiss(slot, XCAP_DETACH_CLIENT);
	client->leaver = slot;
	client->id = slot->host.id;
	client->deadline = xcap_clock_monotonic() + timeout_ms * NSEC_PER_MSEC;
}

static void perform(struct client *client, const struct xcap_message *message, int fd)
{
	const struct xcap_wire_header *header = &message->header;
	struct xcap_request request = { .size = sizeof(request),
					.data = message->data,
					.data_size = header->data_size,
					.fd = fd,
					.timeout_ms = header->timeout_ms };
	struct xcap_outcome outcome = { 0 };
	int err;

	if (header->type == XCAP_WIRE_LIST) {
		list(client);
	} else if (header->type == XCAP_WIRE_ATTACH) {
		err = xcap_plugins_load(message->text, &request, &outcome);
		if (!answer(client, err, &outcome) && !err)
			xcap_plugins_dismiss(outcome.slot, XCAP_DETACH_ABANDONED);
	} else {
		err = xcap_plugins_find(message->text, &outcome);
		if (!err && header->type == XCAP_WIRE_DETACH)
			begin_detach(client, outcome.slot, header->timeout_ms);
		else
			answer(client, err ?: xcap_plugins_ask(&request, &outcome), &outcome);
	}
}

static bool has_capabilities(int tid)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, tid };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return xcap_sys(SYS_capget, &header, sets) || sets[0].permitted || sets[1].permitted;
}

/* Whether it holds no second user or group in reserve, and no capability. */
static bool is_merely(uid_t user)
{
	uid_t real, effective, saved;
	gid_t groups[3];

	if (getresuid(&real, &effective, &saved) || getresgid(groups, groups + 1, groups + 2))
		return false;
	/* Each thread has its own capabilities. It is the first that a daemon keeps them in. */
	return user == real && user == effective && user == saved && groups[0] == groups[1] &&
	       groups[0] == groups[2] && !has_capabilities(0) && !has_capabilities(getpid());
}

/* A process with more rights than its user would lend them to a plug-in, so only root may ask. */
static bool is_permitted(int socket)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	       (!peer.uid || is_merely(peer.uid));
}

static int check(int socket, long size, struct xcap_message *message, struct xcap_outcome *outcome)
{
	int err = size < 0 ? -EBADMSG : xcap_message_parse(message, inbox, size);

	if (!is_permitted(socket))
		return xcap_refuse(outcome, EPERM,
				   "not permitted: its agent serves only its own user and root, "
				   "and root alone if it has more rights than that user");
	if (err == -EPROTO)
		return xcap_refuse(outcome, EPROTO,
				   "version mismatch: its agent speaks protocol %d",
				   XCAP_WIRE_VERSION);
	if (err || message->header.type == XCAP_WIRE_REPLY)
		return xcap_refuse(outcome, EBADMSG,
				   "the request is malformed, or its descriptor did not fit");
	inbox[size] = '\0';
	return 0;
}

static bool shows(int socket, short event)
{
	struct pollfd state = { socket, event };

	return poll(&state, 1, 0) > 0 && (state.revents & event);
}

static void serve(struct client *client)
{
	int socket = xcap_descriptor_get(&client->socket), fd = -1;
	long size = socket < 0 ? 0 : xcap_message_receive(socket, inbox, XCAP_WIRE_MAX, &fd);
	struct xcap_outcome outcome = { 0 };
	struct xcap_message message;

	if (size == -EAGAIN)
		return;
	if (!size || shows(socket, POLLHUP)) {
		drop(client);
	} else {
		int err = check(socket, size, &message, &outcome);

		if (err)
			answer(client, err, &outcome);
		else
			perform(client, &message, fd);
	}
	if (fd >= 0)
		close(fd);
}

static bool is_unheard(const struct client *client)
{
	return client->socket.inode && !client->leaver;
}

/* If none is free, the client that has kept silent the longest gives way. */
static struct client *make_room(void)
{
	struct client *oldest = clients;

	for_each_client(client) {
		if (!client->socket.inode && !client->leaver)
			return client;
		if (!client->leaver != !oldest->leaver ? !client->leaver :
							 client->serial < oldest->serial)
			oldest = client;
	}
	drop(oldest);
	return oldest;
}

bool xcap_server_serve(int listener)
{
	static u64 serial;
	bool starved = false;

	for (int i = 0; i < XCAP_CLIENTS_MAX / 2 && shows(listener, POLLIN); i++) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		struct client *client;

		if (fd < 0) {
			starved = errno != EAGAIN;
			break;
		}
		client = make_room();
		*client = (struct client){ .serial = ++serial };
		xcap_descriptor_adopt(&client->socket, fd);
	}
	for_each_client(client) {
		if (is_unheard(client))
			serve(client);
	}
	return !starved;
}

static void give_up(struct client *client)
{
	struct xcap_outcome outcome = { .slot = client->leaver };
	struct xcap_slot *slot = client->leaver;
	bool awaited = slot->reason != XCAP_DETACH_CLIENT;

	answer(client,
	       xcap_refuse(&outcome, EBUSY,
			   "timed out: a thread is still inside %s, which stays loaded and silent; "
			   "detach it again later",
			   slot->name),
	       &outcome);
	for_each_client(other)
		awaited |= other->leaver == slot;
	if (!awaited)
		slot->phase = SLOT_SILENT;
}

u32 xcap_server_settle(void)
{
	u64 now = xcap_clock_monotonic(), sleep_ms = XCAP_WAIT_FOREVER;

	for_each_client(client) {
		struct xcap_slot *slot = client->leaver;

		if (!slot)
			continue;
		if (slot->phase == SLOT_FREE || slot->host.id != client->id)
			answer(client, 0, &(struct xcap_outcome){ 0 });
		else if (now >= client->deadline)
			give_up(client);
		else
			sleep_ms =
				min(sleep_ms, DIV_ROUND_UP(client->deadline - now, NSEC_PER_MSEC));
	}
	return sleep_ms;
}

int xcap_server_watch(struct pollfd *fds)
{
	int count = 0;

	for_each_client(client) {
		if (is_unheard(client))
			fds[count++] = (struct pollfd){ client->socket.fd, POLLIN };
	}
	return count;
}

void xcap_server_forget(void)
{
	for_each_client(client)
		drop(client);
}
