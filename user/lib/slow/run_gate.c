// SPDX-License-Identifier: MIT
#include <errno.h>

#include "lib/format/patching.h"
#include "lib/slow/outliers.h"
#include "lib/slow/run_gate.h"

static double figure_of(const struct xcap_run_gate *gate, const struct xcap_outliers *calls)
{
	u64 count = xcap_histogram_count(&calls->durations);

	if (gate->figure == XCAP_FIGURE_CALLS)
		return (double)calls->calls;
	if (gate->figure == XCAP_FIGURE_MEAN)
		return (double)calls->total / (double)count;
	return (double)xcap_histogram_quantile(&calls->durations, gate->quantile);
}

/* The other figures can be taken from any part of a run. */
static bool needs_all_calls(const struct xcap_run_gate *gate)
{
	return gate->figure == XCAP_FIGURE_CALLS ||
	       (gate->figure == XCAP_FIGURE_QUANTILE && gate->quantile == XCAP_MILLION);
}

int xcap_run_gate_add(struct xcap_run_gate *gate, enum xcap_side side, struct xcap_trace *trace,
		      u32 function, struct xcap_filter filter, struct xcap_error *error)
{
	struct xcap_walk walk = { .trace = trace, .filter = filter, .from_start = true };
	u8 *subject_of = xcap_zalloc(trace->names.functions.count, sizeof(*subject_of));
	struct xcap_runs *runs = &gate->runs[side];
	struct xcap_outliers calls = { 0 };
	int err = 0;

	subject_of[function] = 1;
	xcap_outliers_find(&calls, 1, subject_of, 1, &walk);
	if (!xcap_function_is_whole(&trace->names, function))
		err = xcap_fail(
			error, -EINVAL,
			"it was parked or partly patched; keep it with --only or a --trigger");
	else if (trace->names.functions.at[function].untimed && gate->figure != XCAP_FIGURE_CALLS)
		err = xcap_fail(error, -EINVAL, "--count-below has counted it without timing it");
	else if (!xcap_walk_is_exact(&walk))
		err = xcap_fail(error, -EINVAL,
				"calls are missing or mistimed; `xcapctl info` says why");
	else if (xcap_walk_lacks_start(&walk) && needs_all_calls(gate))
		err = xcap_fail(
			error, -EINVAL,
			"the ring has overwritten its earlier calls; record it with a larger buffer, or without --ring");
	else if (!calls.durations.size && gate->figure != XCAP_FIGURE_CALLS)
		err = xcap_fail(error, -EINVAL, "none of its calls has returned");
	else
		runs->at[runs->count++] = figure_of(gate, &calls);
	if (gate->figure != XCAP_FIGURE_CALLS)
		gate->unfinished[side] += calls.calls - xcap_histogram_count(&calls.durations);
	xcap_outliers_free(&calls);
	free(subject_of);
	return err;
}

static struct xcap_run_comparison compare_runs(const struct xcap_runs runs[XCAP_SIDES])
{
	struct xcap_runs old = runs[XCAP_OLD], new = runs[XCAP_NEW];

	return (struct xcap_run_comparison){
		{ xcap_median(old.at, old.count), xcap_median(new.at, new.count) },
		xcap_chance_of_ranks(&runs[XCAP_OLD], &runs[XCAP_NEW])
	};
}

static bool has_grown(const struct xcap_run_comparison *comparison, u64 millionths)
{
	const double *figures = comparison->figures;

	return (figures[XCAP_NEW] - figures[XCAP_OLD]) * XCAP_MILLION >
	       figures[XCAP_OLD] * (double)millionths;
}

static void adjust(struct xcap_run_verdict *verdict, const struct xcap_run_gate *gate,
		   const struct xcap_speed_table *speeds)
{
	struct xcap_runs runs[XCAP_SIDES];

	verdict->references = xcap_speed_table_factors(speeds, runs);
	for (int side = 0; side < XCAP_SIDES; side++) {
		for (size_t i = 0; i < runs[side].count; i++)
			runs[side].at[i] = gate->runs[side].at[i] / runs[side].at[i];
	}
	verdict->adjusted = compare_runs(runs);
}

struct xcap_run_verdict xcap_run_gate_judge(const struct xcap_run_gate *gate,
					    const struct xcap_speed_table *speeds)
{
	double least = xcap_least_chance(gate->runs[XCAP_OLD].count, gate->runs[XCAP_NEW].count);
	/* The margin keeps a chance of just 1 in 20 from being lost to rounding. */
	double level = max(XCAP_SIGNIFICANCE, least) * (1 + 1e-9);
	struct xcap_run_verdict verdict = {
		.measured = compare_runs(gate->runs),
		.is_tested = least <= XCAP_SIGNIFICANCE * (1 + 1e-9),
	};

	if (has_grown(&verdict.measured, gate->threshold))
		verdict.outcome =
			verdict.measured.chance <= level ? XCAP_RUNS_OVER : XCAP_RUNS_INSIGNIFICANT;
	if (gate->figure != XCAP_FIGURE_CALLS)
		adjust(&verdict, gate, speeds);
	/* If the figure has not grown at all, the other functions may simply have become faster. */
	if (verdict.outcome != XCAP_RUNS_OVER && verdict.references &&
	    has_grown(&verdict.measured, 0) && has_grown(&verdict.adjusted, gate->threshold) &&
	    verdict.adjusted.chance <= XCAP_ADJUSTED_SIGNIFICANCE)
		verdict.outcome = XCAP_RUNS_OVER_ADJUSTED;
	return verdict;
}
