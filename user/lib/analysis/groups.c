// SPDX-License-Identifier: MIT
#include "lib/analysis/groups.h"

struct grouper {
	struct xcap_visitor visitor;
	struct xcap_groups *groups;
	const bool *functions;
	u32 name;
	struct xcap_map numbers; /* of the groups plus 1, by a hash of the value */
};

static struct xcap_group *group_of(struct grouper *grouper, const struct xcap_value *value)
{
	const char *text = value->text ?: "";
	u64 key = xcap_hash_bytes(text, strlen(text), xcap_hash(value->number) + value->type);
	u64 number = xcap_map_get(&grouper->numbers, key);
	struct xcap_groups *groups = grouper->groups;
	struct xcap_group *group;

	if (number)
		return &groups->all.at[number - 1];
	if (groups->all.count == XCAP_GROUPS_OF_CALLS_MAX)
		return NULL;
	group = xcap_array_add(&groups->all);
	group->value = *value;
	group->value.text = value->text ? xcap_strdup(text) : NULL;
	xcap_map_set(&grouper->numbers, key, groups->all.count);
	return group;
}

static bool is_recursive(const struct grouper *grouper, const struct xcap_stack *stack)
{
	for (const struct xcap_frame *frame = stack->top - 1; frame != stack->base; frame--) {
		if (grouper->functions[frame->function])
			return true;
	}
	return false;
}

static void leave(struct xcap_visitor *visitor, struct xcap_thread *thread,
		  struct xcap_stack *stack, const struct xcap_call *call)
{
	struct grouper *grouper = container_of(visitor, struct grouper, visitor);
	const struct xcap_frame *frame = stack->top;
	const struct xcap_value *value;
	struct xcap_group *group;

	if (!grouper->functions[frame->function] ||
	    (frame->flags & (XCAP_FRAME_SELECTED | XCAP_FRAME_INHERITED)) != XCAP_FRAME_SELECTED)
		return;
	value = xcap_values_find(call->values, grouper->name);
	group = value ? group_of(grouper, value) : NULL;
	grouper->groups->calls_without += !value;
	grouper->groups->calls_left_out += value && !group;
	if (!group)
		return;
	grouper->groups->has_recursion =
		grouper->groups->has_recursion || is_recursive(grouper, stack);
	group->calls++;
	group->total += xcap_call_wall_time(stack, call);
	if (call->complete)
		xcap_histogram_add(&group->durations, xcap_call_wall_time(stack, call));
}

void xcap_groups_build(struct xcap_groups *groups, struct xcap_trace *trace,
		       struct xcap_filter filter, const bool *functions, u32 name)
{
	struct grouper grouper = {
		{ .whole_calls = true, .leave = leave }, groups, functions, name
	};

	*groups = (struct xcap_groups){ 0 };
	xcap_walk_run(&(struct xcap_walk){ trace, filter, &grouper.visitor });
	xcap_map_free(&grouper.numbers);
}

void xcap_groups_free(struct xcap_groups *groups)
{
	xcap_array_for_each(group, &groups->all) {
		free(group->value.text);
		xcap_histogram_free(&group->durations);
	}
	xcap_array_free(&groups->all);
}
