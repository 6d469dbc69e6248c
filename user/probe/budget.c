// SPDX-License-Identifier: MIT
#include <time.h>

#include "control/clock.h"
#include "control/sys.h"
#include "probe/budget.h"

#define MILLION 1000000
/* So that a program with few calls, or with short bursts of them, keeps them all. */
#define FIRST_CREDIT_NS ((s64)(10 * NSEC_PER_MSEC))
#define CREDIT_MAX_NS ((s64)(100 * NSEC_PER_MSEC))
/* A chunk that took longer may have spent it off the CPU, which is worth a system call. */
#define SURELY_RUNNING_NS (200 * NSEC_PER_USEC)

/* A function is hot after this many short calls in chunks that were over the budget. */
#define HOT_CALLS 256
#define FORGET_NS NSEC_PER_SEC
/* A call is short unless its time would pay for this many events. A tick passes for a ns. */
#define SHORT_EVENTS 128

#define TALLIES 2048
#define TALLY_TRIES 8
#define DEPTH_MAX 64
#define ADDRESS_MASK ((1ULL << 48) - 1)

struct tally {
	u64 address : 48;
	u64 calls : 16;
};

static struct tally tallies[TALLIES];
static u64 tallied_since, tallied_for;
/* Not on the stack, of which a probe may use little. */
static struct xcap_record open_calls[DEPTH_MAX];

/* The time in which a thread earns that much. */
static u64 price(const struct xcap_buffer *buffer, u64 ns)
{
	return ns * MILLION / (READ_ONCE(buffer->header->budget_millionths) ?: 1);
}

static u64 event_price(const struct xcap_buffer *buffer)
{
	return price(buffer, READ_ONCE(buffer->header->call_cost_ns)) / 2;
}

static void add_credit(struct xcap_budget *budget, s64 ns)
{
	budget->credit = min(max(budget->credit + ns, -CREDIT_MAX_NS), CREDIT_MAX_NS);
}

static u64 cpu_time(void)
{
	struct timespec time = { 0 };

	xcap_sys(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

static u64 earn(struct xcap_budget *budget)
{
	u64 now = xcap_clock_monotonic(), elapsed = now - budget->charged, cpu;
	s64 unpaid;

	budget->charged = now;
	if (elapsed < SURELY_RUNNING_NS) {
		budget->since_cpu += elapsed;
		return elapsed;
	}
	cpu = cpu_time();
	unpaid = (s64)(cpu - budget->cpu - budget->since_cpu);
	budget->cpu = cpu;
	budget->since_cpu = 0;
	/* The clock is another's if the writer has changed hands. */
	return min((u64)max(unpaid, 0LL), elapsed);
}

bool xcap_budget_charge(struct xcap_budget *budget, const struct xcap_buffer *buffer, u32 events)
{
	bool first = !budget->charged;
	u64 earned = earn(budget), spent = events * event_price(buffer);

	add_credit(budget, first ? FIRST_CREDIT_NS : (s64)(earned - spent));
	return budget->credit < 0 && spent > earned / 2;
}

void xcap_budget_pause(struct xcap_budget *budget)
{
	budget->paused = xcap_clock_monotonic();
}

void xcap_budget_resume(struct xcap_budget *budget, const struct xcap_buffer *buffer)
{
	u64 ns = min(xcap_clock_monotonic() - budget->paused, SURELY_RUNNING_NS);

	if (budget->charged)
		add_credit(budget, -(s64)price(buffer, ns));
}

/* Takes the place of the least called, if need be. */
static struct tally *tally_of(u64 address)
{
	u32 place = address * 0x9e3779b97f4a7c15ULL >> 40;
	struct tally *least = &tallies[place % TALLIES];

	for (int i = 0; i < TALLY_TRIES; i++) {
		struct tally *tally = &tallies[(place + i) % TALLIES];

		if (tally->address == address)
			return tally;
		if (tally->calls < least->calls)
			least = tally;
	}
	*least = (struct tally){ address, 0 };
	return least;
}

static void forget_if_stale(const struct xcap_buffer *buffer)
{
	u64 now = xcap_clock_monotonic();

	if (tallied_for == buffer->id && now - tallied_since < FORGET_NS)
		return;
	xcap_zero(tallies, sizeof(tallies));
	tallied_for = buffer->id;
	tallied_since = now;
}

void xcap_budget_find_hot(const struct xcap_buffer *buffer, const struct xcap_record *records,
			  u32 count, void (*found)(const struct xcap_buffer *buffer, u64 address))
{
	u64 short_ticks = SHORT_EVENTS * event_price(buffer);
	u32 depth = 0;

	forget_if_stale(buffer);
	for (const struct xcap_record *record = records; record < records + count; record++) {
		u32 kind = XCAP_RECORD_KIND(record->word);
		const struct xcap_record *entry;
		struct tally *tally;

		if (kind < XCAP_RECORD_ENTER || kind > XCAP_RECORD_CALLCAP_EXIT)
			continue;
		while (depth && open_calls[depth - 1].arg < record->arg)
			depth--;
		if (kind == XCAP_RECORD_ENTER || kind == XCAP_RECORD_CALLCAP_ENTER) {
			depth %= DEPTH_MAX;
			open_calls[depth++] = *record;
			continue;
		}
		if (!depth || open_calls[depth - 1].arg != record->arg)
			continue;
		entry = &open_calls[--depth];
		if (record->time - entry->time >= short_ticks)
			continue;
		tally = tally_of(entry->word & ADDRESS_MASK);
		if (tally->calls < HOT_CALLS && ++tally->calls == HOT_CALLS)
			found(buffer, tally->address);
	}
}
