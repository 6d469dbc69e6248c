// SPDX-License-Identifier: MIT
#include "analysis/verdict.h"

/* A lesser cause is told if it has this share of all the excess. */
#define LESSER_CAUSE_DIVISOR 5

struct comparison {
	const struct xcap_breakdown *call;
	const struct xcap_breakdown *typical;
};

static u64 mean(const struct comparison *both, u64 sum)
{
	return both->typical->calls ? sum / both->typical->calls : 0;
}

static u64 excess(const struct comparison *both, u64 time, u64 typical_sum)
{
	return time - min(time, mean(both, typical_sum));
}

static double depth_of(const struct xcap_share *share, enum xcap_state state)
{
	return share->time[state] ? share->depth_by_time[state] / (double)share->time[state] : 0;
}

/* Functions that each hold most of the excess were on the stack together: one is innermost. */
static void locate(const struct comparison *both, struct xcap_cause *cause)
{
	const struct xcap_share *root = both->call->shares.at, *in = root, *under = NULL, *usual;
	enum xcap_state state = cause->state;

	xcap_array_for_each(share, &both->call->shares) {
		usual = xcap_breakdown_share(both->typical, share->function);
		if (share == root ||
		    excess(both, share->time[state], usual->time[state]) <= cause->excess / 2)
			continue;
		if (depth_of(share, state) > depth_of(in, state)) {
			under = in;
			in = share;
		} else if (!under || depth_of(share, state) > depth_of(under, state)) {
			under = share;
		}
	}
	usual = xcap_breakdown_share(both->typical, in->function);
	cause->in = in->function;
	cause->under = under && under != root ? under->function : 0;
	cause->calls = in->calls;
	cause->time = in->time[state];
	cause->typical_calls = (double)usual->calls / (double)max(both->typical->calls, 1ULL);
	cause->typical_time = mean(both, usual->time[state]);
}

static void find_spread(const struct comparison *both, struct xcap_cause *cause)
{
	xcap_array_for_each(share, &both->call->shares) {
		const struct xcap_share *usual =
			xcap_breakdown_share(both->typical, share->function);
		struct xcap_part part = { share->function, excess(both, share->self, usual->self) };

		for (int i = 0; i < XCAP_SPREAD_MAX; i++) {
			struct xcap_part displaced = cause->spread[i];

			if (part.excess > displaced.excess) {
				cause->spread[i] = part;
				part = displaced;
			}
		}
	}
}

static void find_culprit(const struct comparison *both, struct xcap_cause *cause)
{
	xcap_array_for_each(culprit, &both->call->culprits) {
		u64 more = excess(both, culprit->time,
				  xcap_breakdown_culprit(both->typical, culprit)->time);

		if (culprit->state == cause->state && more > cause->culprit_excess) {
			cause->culprit = culprit;
			cause->culprit_excess = more;
		}
	}
}

static u64 whole(const struct xcap_breakdown *breakdown)
{
	u64 time = 0;

	for (int state = 0; state < XCAP_STATES; state++)
		time += breakdown->time[state];
	return time;
}

/* Of equals, work comes first. */
static int by_excess(const void *left, const void *right)
{
	const struct xcap_cause *a = left, *b = right;

	return compare(b->excess, a->excess) ?: compare(b->state, a->state);
}

void xcap_verdict_reach(struct xcap_verdict *verdict, const struct xcap_breakdown *call,
			const struct xcap_breakdown *typical)
{
	static const struct xcap_breakdown nothing;
	struct comparison both = { call, typical };
	u64 all = 0;

	*verdict = (struct xcap_verdict){
		.compared = typical->calls && excess(&both, whole(call), whole(typical)),
	};
	/* The file has changed under the reader. */
	if (!call->calls)
		return;
	if (!verdict->compared)
		both.typical = &nothing;
	for (int state = 0; state < XCAP_STATES; state++) {
		verdict->causes[state].state = state;
		verdict->causes[state].excess =
			excess(&both, call->time[state], both.typical->time[state]);
		all += verdict->causes[state].excess;
	}
	qsort(verdict->causes, XCAP_STATES, sizeof(*verdict->causes), by_excess);

	do {
		struct xcap_cause *cause = &verdict->causes[verdict->count++];

		locate(&both, cause);
		if (cause->state == XCAP_RUNNING)
			find_spread(&both, cause);
		else
			find_culprit(&both, cause);
	} while (verdict->count < XCAP_STATES &&
		 verdict->causes[verdict->count].excess > all / LESSER_CAUSE_DIVISOR);
}
