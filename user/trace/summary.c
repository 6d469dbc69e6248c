// SPDX-License-Identifier: MIT
/* A reader ignores what follows the fields that it knows, so later versions can add to both. */
#include "trace/summary.h"

#define COMMENT_SIZE_MIN 6
#define STACK_SIZE_MIN 8
#define ROOT_SIZE_MIN 5

void xcap_setup_encode(const struct xcap_setup *setup, struct xcap_bytes *out)
{
	out->count = 0;
	xcap_put_string(out, setup->source);
	xcap_put_string(out, setup->command);
	xcap_put_varint(out, setup->flags);
	xcap_put_varint(out, setup->sees);
	xcap_put_varint(out, setup->clock);
	xcap_put_varint(out, setup->buffer_mib);
	xcap_put_varint(out, setup->start_monotonic_ns);
	xcap_put_varint(out, setup->start_realtime_ns);
	xcap_put_varint(out, setup->probe_cost_ns);
	xcap_put_varint(out, setup->needs);
}

void xcap_setup_decode(struct xcap_setup *setup, struct xcap_input *input)
{
	xcap_get_text(input, setup->source, sizeof(setup->source));
	xcap_get_text(input, setup->command, sizeof(setup->command));
	setup->flags = xcap_get_varint(input);
	setup->sees = xcap_get_varint(input);
	setup->clock = xcap_get_varint(input);
	setup->buffer_mib = xcap_get_varint(input);
	setup->start_monotonic_ns = xcap_get_varint(input);
	setup->start_realtime_ns = xcap_get_varint(input);
	setup->probe_cost_ns = xcap_get_varint(input);
	setup->needs = xcap_get_varint(input);
}

static void encode_comments(const struct xcap_summary *summary, struct xcap_bytes *out)
{
	xcap_put_varint(out, summary->comments.count);
	xcap_array_for_each(comment, &summary->comments) {
		xcap_put_varint(out, comment->time);
		xcap_put_varint(out, comment->tid);
		xcap_put_varint(out, comment->pid);
		xcap_put_varint(out, comment->trigger);
		xcap_put_varint(out, comment->value);
		xcap_put_string(out, comment->text);
	}
}

static void decode_comments(struct xcap_summary *summary, struct xcap_input *input)
{
	size_t left = xcap_get_count_to(input, COMMENT_SIZE_MIN, XCAP_COMMENTS_MAX);

	for (; left && !input->bad; left--) {
		struct xcap_comment *comment = xcap_array_add(&summary->comments);

		comment->time = xcap_get_varint(input);
		comment->tid = xcap_get_varint(input);
		comment->pid = xcap_get_varint(input);
		comment->trigger = xcap_get_varint(input);
		comment->value = xcap_get_varint(input);
		comment->text = xcap_get_string(input, XCAP_COMMENT_MAX);
	}
}

static void encode_open_stacks(const struct xcap_summary *summary, struct xcap_bytes *out)
{
	xcap_put_varint(out, summary->open_stacks_left_out);
	xcap_put_varint(out, summary->open_stacks.count);
	xcap_array_for_each(stack, &summary->open_stacks) {
		xcap_identity_encode(&stack->thread, out);
		xcap_put_varint(out, stack->truncated | stack->suspended << 1);
		xcap_put_varint(out, stack->sites.count);
		xcap_array_for_each(site, &stack->sites)
			xcap_put_varint(out, *site);
	}
}

static void decode_open_stacks(struct xcap_summary *summary, struct xcap_input *input)
{
	size_t left, room = XCAP_OPEN_FRAMES_MAX;

	summary->open_stacks_left_out = xcap_get_varint(input);
	left = xcap_get_count_to(input, STACK_SIZE_MIN, XCAP_OPEN_STACKS_MAX);
	for (; left && !input->bad; left--) {
		struct xcap_open_stack *stack = xcap_array_add(&summary->open_stacks);
		u64 flags;

		xcap_identity_decode(&stack->thread, input);
		flags = xcap_get_varint(input);
		stack->truncated = flags & 1;
		stack->suspended = flags & 2;
		xcap_array_extend(&stack->sites, xcap_get_count_to(input, 1, room));
		room -= stack->sites.count;
		xcap_array_for_each(site, &stack->sites)
			*site = xcap_get_varint(input);
	}
}

static void encode_roots(const struct xcap_summary *summary, struct xcap_bytes *out)
{
	xcap_put_varint(out, summary->roots.count);
	xcap_array_for_each(root, &summary->roots) {
		xcap_put_varint(out, root->thread);
		xcap_put_varint(out, root->since);
		xcap_put_varint(out, root->until);
		xcap_put_varint(out, root->sp);
		xcap_put_varint(out, root->site);
	}
}

static void decode_roots(struct xcap_summary *summary, struct xcap_input *input)
{
	size_t left = xcap_get_count_to(input, ROOT_SIZE_MIN, XCAP_ROOTS_MAX);

	for (; left && !input->bad; left--) {
		struct xcap_root *root = xcap_array_add(&summary->roots);

		root->thread = xcap_get_varint(input);
		root->since = xcap_get_varint(input);
		root->until = xcap_get_varint(input);
		root->sp = xcap_get_varint(input);
		root->site = xcap_get_varint(input);
	}
}

void xcap_summary_encode(const struct xcap_summary *summary, struct xcap_bytes *out)
{
	out->count = 0;
	xcap_put_varint(out, summary->begin);
	xcap_put_varint(out, summary->end);
	xcap_put_varint(out, summary->end_reason);
	xcap_put_varint(out, summary->lost);
	xcap_put_varint(out, summary->kernel_lost);
	xcap_put_varint(out, summary->overwritten);
	xcap_put_varint(out, summary->names_lost);
	xcap_put_varint(out, summary->threads);
	xcap_put_varint(out, XCAP_TALLIES);
	for (int i = 0; i < XCAP_TALLIES; i++)
		xcap_put_varint(out, summary->tallies[i]);
	encode_comments(summary, out);
	encode_open_stacks(summary, out);
	encode_roots(summary, out);
}

void xcap_summary_decode(struct xcap_summary *summary, struct xcap_input *input)
{
	u64 reason;

	summary->begin = xcap_get_below(input, XCAP_TIME_MAX);
	summary->end = max(summary->begin, xcap_get_below(input, XCAP_TIME_MAX));
	reason = xcap_get_varint(input);
	summary->end_reason = reason < XCAP_END_REASONS ? reason : XCAP_END_UNKNOWN;
	summary->lost = xcap_get_varint(input);
	summary->kernel_lost = xcap_get_varint(input);
	summary->overwritten = xcap_get_varint(input);
	summary->names_lost = xcap_get_varint(input);
	summary->threads = xcap_get_varint(input);
	for (size_t i = 0, count = xcap_get_count(input, 1); i < count; i++) {
		u64 tally = xcap_get_varint(input);

		if (i < XCAP_TALLIES)
			summary->tallies[i] = tally;
	}
	decode_comments(summary, input);
	decode_open_stacks(summary, input);
	decode_roots(summary, input);
}

void xcap_summary_free(struct xcap_summary *summary)
{
	xcap_array_for_each(comment, &summary->comments)
		free(comment->text);
	xcap_array_for_each(stack, &summary->open_stacks)
		xcap_array_free(&stack->sites);
	free(summary->comments.at);
	free(summary->open_stacks.at);
	free(summary->roots.at);
	memset(summary, 0, sizeof(*summary));
}

const char *xcap_end_reason_name(enum xcap_end_reason reason)
{
	static const char *const names[XCAP_END_REASONS] = {
		NULL, "stop", "exit", "full", "trigger", "running",
	};

	return names[reason];
}
