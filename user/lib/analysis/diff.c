// SPDX-License-Identifier: MIT
/*
 * Functions are paired in four rounds: by name, source file and module; by name and file; by name
 * and module; and by name alone. Each round takes only those that the earlier ones left over. So a
 * rebuild may rename the program or move code, and functions of one name are still told apart.
 */
#include "lib/analysis/diff.h"

#define BY_MODULE 1
#define BY_FILE 2

/* A function of one side that has no partner yet. */
struct single {
	const struct xcap_function *named;
	const struct xcap_module *module;
	const char *module_name;
	u32 function;
	enum xcap_side side;
	bool is_span;
};

struct matching {
	struct xcap_diff *diff;
	XCAP_ARRAY(struct single) singles;
};

/*
 * A function with no symbol is named by its address, which means the same only in the same build.
 */
static int by_build(const struct single *a, const struct single *b)
{
	if (a->named->named || b->named->named)
		return compare(a->named->named, b->named->named);
	return memcmp(a->module->build_id, b->module->build_id, sizeof(a->module->build_id));
}

static int by_identity(const struct single *a, const struct single *b, int keys)
{
	int order = strcmp(a->named->name, b->named->name) ?: by_build(a, b);

	order = order ?: compare(a->is_span, b->is_span);
	if (!order && (keys & BY_FILE))
		order = strcmp(a->named->file ?: "", b->named->file ?: "");
	if (!order && (keys & BY_MODULE))
		order = strcmp(a->module_name ?: "", b->module_name ?: "");
	return order;
}

static int by_identity_and_place(const void *left, const void *right, void *keys)
{
	const struct single *a = left, *b = right;
	int order = by_identity(a, b, *(int *)keys) ?: compare(a->side, b->side);

	return order ?: compare(a->named->address, b->named->address);
}

static void add_side(struct xcap_diff *diff, struct xcap_pair *pair, const struct single *single)
{
	const struct xcap_function_profile *function =
		&diff->profiles[single->side].functions[single->function];
	u64 time = diff->by_running && !single->is_span ? xcap_profile_running(function) :
							  function->total;

	pair->name = single->named->name;
	pair->function[single->side] = single->function;
	pair->time[single->side] = time;
	pair->untimed |= single->named->untimed;
	/* Spans overlap, so their sum may be far more than any function could take. */
	if (!single->is_span)
		diff->largest = max(diff->largest, time);
}

/*
 * Sorts the functions into groups that are equal in these keys. A group with as many old functions
 * as new is paired off in order of address. Any other group is left for the next round.
 */
static void pair_by(struct matching *matching, int keys)
{
	struct single *singles = matching->singles.at;
	size_t count = matching->singles.count, left = 0, end;

	if (count)
		qsort_r(singles, count, sizeof(*singles), by_identity_and_place, &keys);
	for (size_t first = 0; first < count; first = end) {
		size_t before = 0;

		for (end = first; end < count && !by_identity(&singles[first], &singles[end], keys);
		     end++)
			before += singles[end].side == XCAP_OLD;
		if (2 * before != end - first) {
			memmove(singles + left, singles + first, (end - first) * sizeof(*singles));
			left += end - first;
			continue;
		}
		for (size_t i = first; i < first + before; i++) {
			struct xcap_pair *pair = xcap_array_add(&matching->diff->pairs);

			add_side(matching->diff, pair, &singles[i]);
			add_side(matching->diff, pair, &singles[i + before]);
		}
	}
	matching->singles.count = left;
}

static void list_side(struct matching *matching, enum xcap_side side)
{
	const struct xcap_profile *profile = &matching->diff->profiles[side];
	const struct xcap_names *names = &matching->diff->traces[side]->names;

	for (u32 i = 1; i < profile->count; i++) {
		const struct xcap_function *named = &names->functions.at[i];

		if (profile->functions[i].seen)
			*xcap_array_add(&matching->singles) =
				(struct single){ named,
						 &names->modules.at[named->module],
						 xcap_module_name(names, named->module),
						 i,
						 side,
						 profile->functions[i].is_span };
	}
}

static int by_change(const void *left, const void *right)
{
	const struct xcap_pair *a = left, *b = right;
	int order = compare(xcap_pair_change(b), xcap_pair_change(a));

	/*
	 * Callers that changed only through a callee tie with it. The shortest, the callee, wins.
	 */
	order = order ?: compare(a->time[XCAP_NEW], b->time[XCAP_NEW]);
	return order ?: strcmp(a->name, b->name);
}

void xcap_diff_build(struct xcap_diff *diff, struct xcap_trace *before, struct xcap_trace *after,
		     struct xcap_filter filter)
{
	struct matching matching = { diff };

	*diff = (struct xcap_diff){
		.traces = { before, after },
		.by_running = before->setup.sees & after->setup.sees & XCAP_SEES_SWITCH,
	};
	for (int side = 0; side < XCAP_SIDES; side++) {
		xcap_profile_build(&diff->profiles[side], diff->traces[side], filter);
		list_side(&matching, side);
	}
	for (int keys = BY_FILE | BY_MODULE; keys >= 0; keys--)
		pair_by(&matching, keys);
	xcap_array_for_each(single, &matching.singles)
		add_side(diff, xcap_array_add(&diff->pairs), single);
	xcap_array_free(&matching.singles);
	xcap_array_sort(&diff->pairs, by_change);
}

void xcap_diff_free(struct xcap_diff *diff)
{
	for (int side = 0; side < XCAP_SIDES; side++)
		xcap_profile_free(&diff->profiles[side]);
	xcap_array_free(&diff->pairs);
}
