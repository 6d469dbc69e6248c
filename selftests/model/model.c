// SPDX-License-Identifier: GPL-2.0
/* Works from each call's own parent and time, and knows nothing of records or stack pointers. */
#include "model/model.h"

__asm__(".pushsection .text\n"
	".irp n, 1, 2, 3, 4, 5, 6, 7, 8\n"
	".globl model_\\n\n"
	".type model_\\n, @function\n"
	"model_\\n: .fill 64, 1, 0x90\n"
	".size model_\\n, 64\n"
	".endr\n"
	".popsection");

extern const char model_1[];

u64 model_address(u32 function)
{
	return (uintptr_t)model_1 + (function - 1) * MODEL_FUNCTION_SIZE;
}

static bool is_visible(const struct call *call)
{
	return !call->inherited || call->complete;
}

static bool is_selected(const struct call *call, struct xcap_filter filter)
{
	return is_visible(call) && (!filter.tid || filter.tid == call->tid) &&
	       call->entered < filter.to &&
	       (call->inherited ? !filter.from : call->entered >= filter.from);
}

static const struct call *caller_of(const struct model *model, const struct call *call)
{
	do
		call = &model->calls.at[call->parent];
	while (!is_visible(call));
	return call;
}

static bool is_recursive(const struct model *model, const struct call *call,
			 struct xcap_filter filter)
{
	for (u32 i = call->parent; i; i = model->calls.at[i].parent) {
		if (model->calls.at[i].function == call->function &&
		    is_selected(&model->calls.at[i], filter))
			return true;
	}
	return false;
}

static void add_call(struct expected *expected, const struct call *call, u32 caller, bool recursive)
{
	expected->self += call->elapsed;
	if (!recursive) {
		expected->total += call->elapsed;
		expected->callers[caller].total += call->elapsed;
		for (int state = 0; state < XCAP_SUSPENDED; state++)
			expected->away[state] += call->away[state];
	}
	if (call->inherited)
		return;
	expected->calls++;
	expected->callers[caller].calls++;
	if (call->complete)
		*xcap_array_add(&expected->durations) = call->elapsed;
	else
		expected->incomplete++;
}

static int by_duration(const void *left, const void *right)
{
	return compare(*(const u64 *)left, *(const u64 *)right);
}

void model_expect(const struct model *model, struct xcap_filter filter, u32 function,
		  struct expected *expected)
{
	memset(expected, 0, sizeof(*expected));
	xcap_array_for_each(call, &model->calls) {
		const struct call *caller = caller_of(model, call);

		if (is_visible(call) && caller->function == function && is_selected(caller, filter))
			expected->self -= call->elapsed;
		if (call->function == function && is_selected(call, filter))
			add_call(expected, call, caller->function,
				 is_recursive(model, call, filter));
	}
	xcap_array_sort(&expected->durations, by_duration);
}
