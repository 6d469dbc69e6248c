// SPDX-License-Identifier: MIT
#include "capture/decoder.h"
#include "control/chunk.h"

#define TEXT_MAX (sizeof(struct xcap_remark) + XCAP_TEXT_PER_RECORD)
#define IDENTITY_FLAGS (XCAP_THREAD_MIDWAY | XCAP_THREAD_FOREIGN)
#define MARKER_CONTEXT UINT64_MAX
/* Of a clock slower than 500 MHz, the inner loop would overflow. */
#define SLOPE_MAX (2ULL << XCAP_SLOPE_SHIFT)

/* What one call of xcap_decoder_take() works on. */
struct work {
	struct xcap_decoder *decoder;
	struct xcap_stream *stream;
	struct xcap_peer *peer; /* NULL for the kernel and for tools */
	struct xcap_peer_thread *thread;
};

void xcap_decoder_begin_slice(struct xcap_decoder *decoder)
{
	xcap_slice_clear(&decoder->slice);
	xcap_step_table_reset(&decoder->steps);
	decoder->slices++;
}

static bool is_call(u64 word)
{
	return XCAP_RECORD_KIND(word) - XCAP_RECORD_ENTER <=
	       XCAP_RECORD_FASTCAP_EXIT - XCAP_RECORD_ENTER;
}

/* Returns the run that an event of the thread at `time` can be appended to. */
static struct xcap_run *open_run(struct xcap_decoder *decoder, struct xcap_peer_thread *thread,
				 u64 time)
{
	struct xcap_slice *slice = &decoder->slice;

	time = max(time, thread->last_time);
	if (thread->slice != decoder->slices || thread->run != slice->runs.count - 1 ||
	    time - thread->last_time > UINT32_MAX) {
		thread->slice = decoder->slices;
		thread->run = slice->runs.count;
		thread->last_time = time;
		decoder->run_sp = 0;
		*xcap_array_add(&slice->runs) =
			(struct xcap_run){ thread->identity, time, slice->codes.count };
	}
	return xcap_array_last(&slice->runs);
}

static u32 add_step(struct xcap_decoder *decoder, struct xcap_step_entry key, struct xcap_step step)
{
	key.code = decoder->slice.steps.count;
	*xcap_array_add(&decoder->slice.steps) = step;
	xcap_step_table_add(&decoder->steps, &key);
	return key.code;
}

static u32 add_call_step(const struct work *work, struct xcap_step_entry key, size_t epoch)
{
	return add_step(work->decoder, key,
			(struct xcap_step){
				.sp_change = key.detail,
				.value = xcap_peer_site(&work->decoder->peers, work->peer, epoch,
							key.word),
				.kind = xcap_record_is_exit(key.word) ? XCAP_STEP_EXIT :
									XCAP_STEP_ENTER,
			});
}

/* What stays the same for a stretch of calls. */
struct stretch {
	u64 until; /* in ticks */
	size_t epoch;
	u32 context;
};

/*
 * The inner loop, which has to outrun the probes. It takes the calls whose steps
 * are known and whose times are in order, and calls nothing.
 */
static noinline size_t take_known_calls(const struct work *work, const struct stretch *stretch,
					const struct xcap_record *records, size_t count)
{
	struct xcap_decoder *decoder = work->decoder;
	const struct xcap_step_table table = decoder->steps;
	u32 *restrict codes = decoder->slice.codes.at + decoder->slice.codes.count;
	u32 *restrict delays = decoder->slice.delays.at + decoder->slice.codes.count;
	/* Within one base, both the time and the stack pointer can be worked on in 32 bits. */
	const u32 first = records[-1].time, context = stretch->context;
	const u64 ticks = work->stream->time_high | first, slope = decoder->scale.slope;
	const u64 reach = min(stretch->until - ticks, (u64)INT32_MAX);
	const u64 span = min(reach, (1ULL << 32) - first);
	u32 last_ticks = 0, last_ns = 0, last_sp = records[-1].arg;
	size_t i, entries = 0;

	for (i = 0; i < count; i++) {
		u32 since = records[i].time - first, ns = since * slope >> XCAP_SLOPE_SHIFT;
		const struct xcap_step_entry *entry =
			xcap_step_table_find(&table, records[i].word, (u64)records[i].arg - last_sp,
					     context);

		if (unlikely(entry->context != context || since >= span || since < last_ticks))
			break;
		entries += !xcap_record_is_exit(records[i].word);
		codes[i] = entry->code;
		delays[i] = ns - last_ns;
		last_ticks = since;
		last_ns = ns;
		last_sp = records[i].arg;
	}
	decoder->slice.tallies[XCAP_TALLY_ENTER] += entries;
	decoder->slice.tallies[XCAP_TALLY_EXIT] += i - entries;
	work->thread->last_time += last_ns;
	decoder->run_sp = work->stream->sp_high | last_sp;
	return i;
}

/* Takes the call at hand, whatever it needs, and then the plain ones that follow. */
static void take_calls(const struct work *work, u64 ticks, u64 limit)
{
	struct xcap_decoder *decoder = work->decoder;
	struct xcap_stream *stream = work->stream;
	struct xcap_slice *slice = &decoder->slice;
	const struct xcap_record *record = stream->next;
	u64 time = xcap_timescale_ns(&decoder->scale, ticks), sp = stream->sp_high | record->arg;
	struct xcap_run *run = open_run(decoder, work->thread, time);
	size_t count = 1, at_hand = stream->end - record;
	struct xcap_step_entry key = { record->word, sp - decoder->run_sp };
	const struct xcap_step_entry *entry;
	struct stretch stretch;

	stretch.epoch = xcap_peer_epoch(work->peer, ticks, &stretch.until);
	stretch.until = min(stretch.until, limit);
	stretch.context = xcap_step_table_context(&decoder->steps,
						  (u64)work->peer->serial << 32 | stretch.epoch);
	key.context = stretch.context;
	entry = xcap_step_table_find(&decoder->steps, key.word, key.detail, key.context);
	key.code = entry->context == key.context ? entry->code :
						   add_call_step(work, key, stretch.epoch);

	xcap_array_reserve(&slice->codes, slice->codes.count + at_hand);
	xcap_array_reserve(&slice->delays, slice->codes.count + at_hand);
	slice->delays.at[slice->codes.count] = time - min(time, work->thread->last_time);
	slice->codes.at[slice->codes.count++] = key.code;
	decoder->run_sp = sp;
	if (time >= work->thread->last_time) {
		work->thread->last_time = time;
		if ((u64)decoder->scale.slope < SLOPE_MAX)
			count += take_known_calls(work, &stretch, record + 1, at_hand - 1);
	}

	stream->next += count;
	run->count += count;
	slice->codes.count += count - 1;
	slice->delays.count += count;
	slice->tallies[xcap_record_is_exit(record->word) ? XCAP_TALLY_EXIT : XCAP_TALLY_ENTER]++;
}

/* Only a fiber's has a stack pointer, which is passed as `sp_change`. */
static void add_marker(struct xcap_decoder *decoder, struct xcap_peer_thread *thread, u64 time,
		       struct xcap_step step)
{
	struct xcap_run *run = open_run(decoder, thread, time);
	struct xcap_step_entry key = { XCAP_RECORD_WORD(step.kind, step.value), step.size,
				       xcap_step_table_context(&decoder->steps, MARKER_CONTEXT) };
	const struct xcap_step_entry *entry;

	if (step.kind == XCAP_STEP_FIBER) {
		step.sp_change -= decoder->run_sp;
		decoder->run_sp += step.sp_change;
		key.detail = step.sp_change;
	}
	entry = xcap_step_table_find(&decoder->steps, key.word, key.detail, key.context);
	key.code = entry->context == key.context ? entry->code : add_step(decoder, key, step);
	time = max(time, thread->last_time);
	*xcap_array_add(&decoder->slice.codes) = key.code;
	*xcap_array_add(&decoder->slice.delays) = time - thread->last_time;
	thread->last_time = time;
	run->count++;
}

static void end_thread(struct work *work, struct xcap_peer_thread *thread, u64 time)
{
	add_marker(work->decoder, thread, time, (struct xcap_step){ .kind = XCAP_STEP_END });
	xcap_map_put(&work->peer->threads, thread->author, NULL);
	if (work->thread == thread)
		work->thread = NULL;
	free(thread);
}

void xcap_decoder_end_process(struct xcap_decoder *decoder, struct xcap_peer *peer)
{
	u64 time = xcap_timescale_ns(&decoder->scale, peer->ended);
	struct xcap_peer_thread *thread;

	xcap_map_for_each(thread, &peer->threads)
		add_marker(decoder, thread, time, (struct xcap_step){ .kind = XCAP_STEP_VANISH });
	xcap_map_free_values(&peer->threads);
}

/* Gives a thread of a nested pid namespace the ids by which the kernel's events know it. */
static void translate_ids(const struct work *work)
{
	struct xcap_identity *identity = &work->thread->identity;
	const struct xcap_alias *alias;

	if (!(identity->flags & XCAP_THREAD_FOREIGN) || !work->decoder->aliases)
		return;
	alias = xcap_aliases_find(work->decoder->aliases, work->peer->pid_namespace, identity->tid,
				  work->stream->time_high | work->stream->next->time);
	if (!alias)
		return;
	identity->tid = alias->tid;
	identity->pid = alias->pid;
	identity->flags &= ~XCAP_THREAD_FOREIGN;
}

static void begin_thread(struct work *work, u32 tid, u32 flags)
{
	work->thread = xcap_new(struct xcap_peer_thread);
	work->thread->author = tid;
	work->thread->identity = (struct xcap_identity){
		.id = ++work->decoder->threads,
		.process = work->peer->serial,
		.pid = work->peer->pid,
		.tid = tid,
		.flags = (flags & IDENTITY_FLAGS) |
			 (flags & XCAP_THREAD_NEW ? 0 : XCAP_THREAD_MIDWAY),
	};
	translate_ids(work);
	xcap_map_put(&work->peer->threads, tid, work->thread);
}

static void change_author(struct work *work, u32 tid, u32 flags, u64 time)
{
	/* A writer changes hands only when its thread is gone, whether or not that was recorded. */
	if (work->thread && work->thread->author != tid && !(flags & XCAP_THREAD_BORROWED))
		end_thread(work, work->thread, 0);
	work->stream->author = tid;
	work->thread = xcap_map_find(&work->peer->threads, tid);
	if (work->thread && (flags & XCAP_THREAD_NEW))
		end_thread(work, work->thread, 0);
	if (!work->thread)
		begin_thread(work, tid, flags);
	else if (work->stream->broken)
		add_marker(work->decoder, work->thread, time,
			   (struct xcap_step){ .kind = XCAP_STEP_GAP });
	work->stream->broken = false;
}

static void add_system(const struct work *work, struct xcap_system_event event, const char *text)
{
	if (!work->peer)
		event.cpu = work->stream->writer & XCAP_WRITER_CPU ?
				    work->stream->writer % XCAP_CPUS_MAX :
				    0;
	xcap_slice_add_system(&work->decoder->slice, &event, text);
}

static void take_name(const struct work *work, const struct xcap_record *record, u64 time,
		      const char *name)
{
	u32 pid = XCAP_RECORD_DATA(record->word);
	struct xcap_peer_thread *thread;

	if (!work->peer) {
		add_system(work,
			   (struct xcap_system_event){ time, 0, record->arg, pid,
						       .kind = XCAP_SYSTEM_NAME },
			   name);
		return;
	}
	thread = xcap_map_find(&work->peer->threads, record->arg);
	if (!thread)
		return;
	*stpncpy(thread->identity.name, name, XCAP_NAME_MAX) = '\0';
	if (thread == work->thread && thread->identity.tid == thread->author)
		thread->identity.pid = pid;
	if (thread->slice == work->decoder->slices)
		work->decoder->slice.runs.at[thread->run].thread = thread->identity;
}

static void take_remark(const struct work *work, const struct xcap_record *record, u64 time,
			const char *text)
{
	static const u16 kinds[] = { XCAP_SYSTEM_COMMENT, XCAP_SYSTEM_TRIGGER,
				     XCAP_SYSTEM_COUNTER };
	struct xcap_system_event event = {
		.time = time,
		.tid = work->thread ? work->thread->identity.tid : record->arg,
		.other = work->thread ? work->thread->identity.pid : 0,
		.kind = kinds[XCAP_RECORD_KIND(record->word) - XCAP_RECORD_COMMENT],
	};

	memcpy(&event.value, text, sizeof(event.value));
	add_system(work, event, text + sizeof(event.value));
}

/* Returns how many slots it has taken, or 0 if the rest of the text is yet to come. */
static size_t take_with_text(const struct work *work, const struct xcap_record *record, u64 time)
{
	bool is_name = XCAP_RECORD_KIND(record->word) == XCAP_RECORD_NAME;
	u64 size = is_name ? XCAP_NAME_MAX : XCAP_RECORD_DATA(record->word);
	char text[TEXT_MAX + 1] = "";
	size_t slots = 0;

	for (; slots < xcap_text_slots(size) && size <= sizeof(struct xcap_remark); slots++) {
		const struct xcap_record *part = record + 1 + slots;

		if (part == work->stream->end && work->stream->more_to_come)
			return 0;
		if (part == work->stream->end || XCAP_RECORD_KIND(part->word) != XCAP_RECORD_TEXT)
			break;
		memcpy(text + slots * XCAP_TEXT_PER_RECORD, part, XCAP_TEXT_PER_RECORD);
	}
	if (slots != xcap_text_slots(size) || size > sizeof(struct xcap_remark)) {
		work->decoder->garbled++;
		return 1 + slots;
	}
	text[size] = '\0';
	if (is_name)
		take_name(work, record, time, text);
	else
		take_remark(work, record, time, text);
	return 1 + slots;
}

static bool take_kernel(const struct work *work, const struct xcap_record *record, u64 time)
{
	u32 kind = XCAP_RECORD_KIND(record->word);
	u64 data = XCAP_RECORD_DATA(record->word);
	struct xcap_system_event event = { time, data >> 32, record->arg, (u32)data };

	if (kind == XCAP_RECORD_GAP) {
		event = (struct xcap_system_event){ time, data, XCAP_TID_HIDDEN,
						    .kind = XCAP_SYSTEM_GAP };
	} else if (kind >= XCAP_RECORD_SWITCH && kind <= XCAP_RECORD_IRQ_END) {
		event.kind = XCAP_SYSTEM_SWITCH + (kind - XCAP_RECORD_SWITCH);
		if (kind >= XCAP_RECORD_TASKLET_BEGIN)
			event.other = xcap_map_get(&work->decoder->notes.handlers, event.other);
	} else {
		return false;
	}
	add_system(work, event, NULL);
	return true;
}

static void take_parked(const struct work *work, const struct xcap_record *record, u64 time)
{
	struct xcap_decoder *decoder = work->decoder;
	struct xcap_system_event event = { .time = time,
					   .tid = work->thread->identity.tid,
					   .other = work->peer->serial,
					   .kind = XCAP_SYSTEM_PARKED };

	if (!xcap_parking_take(decoder->parking, &decoder->peers, work->peer, record, time))
		return;
	event.value = work->peer->parked;
	add_system(work, event, NULL);
}

static bool is_excluded(const struct work *work, u64 word, u64 ticks)
{
	struct xcap_decoder *decoder = work->decoder;

	return decoder->parking && xcap_parking_filters(decoder->parking) &&
	       xcap_parking_excludes(decoder->parking, &decoder->peers, work->peer, word, ticks,
				     xcap_timescale_ns(&decoder->scale, ticks));
}

static void take_pause(const struct work *work, const struct xcap_record *record, u64 time)
{
	struct xcap_system_event event = { .time = time,
					   .tid = record->arg,
					   .kind = XCAP_SYSTEM_RESUME };

	if (XCAP_RECORD_KIND(record->word) == XCAP_RECORD_PAUSE) {
		event.kind = XCAP_SYSTEM_PAUSE;
		event.value =
			(XCAP_RECORD_DATA(record->word) >> XCAP_PAUSE_ASKED_SHIFT) * NSEC_PER_USEC;
		event.other =
			xcap_peer_site(&work->decoder->peers, work->peer, 0,
				       XCAP_RECORD_WORD(XCAP_RECORD_CALLCAP_ENTER,
							XCAP_RUNTIME_CODE | (u32)record->word));
	}
	add_system(work, event, NULL);
}

static bool is_repeat(struct xcap_peer_thread *thread, const struct xcap_record *record)
{
	u64 *known = &thread->stack_words[XCAP_RECORD_KIND(record->word) - XCAP_RECORD_STACK];
	u64 seen = record->word ^ (u64)record->arg << 24;
	bool repeat = *known == seen;

	*known = seen;
	return repeat;
}

static bool take_marker(struct work *work, const struct xcap_record *record, u64 ticks, u64 time)
{
	static const u8 step_of[] = {
		[XCAP_RECORD_GAP] = XCAP_STEP_GAP,
		[XCAP_RECORD_STACK] = XCAP_STEP_STACK,
		[XCAP_RECORD_SIGNAL_STACK] = XCAP_STEP_SIGNAL_STACK,
		[XCAP_RECORD_JUMP] = XCAP_STEP_JUMP,
		[XCAP_RECORD_NEW_STACK] = XCAP_STEP_NEW_STACK,
		[XCAP_RECORD_FIBER] = XCAP_STEP_FIBER,
		[XCAP_RECORD_FORK] = XCAP_STEP_FORK,
		[XCAP_RECORD_FORKED] = XCAP_STEP_FORKED,
	};
	u32 kind = XCAP_RECORD_KIND(record->word);
	struct xcap_step step = { .value = XCAP_RECORD_DATA(record->word), .size = record->arg };

	if (kind == XCAP_RECORD_PROCESS_END) {
		work->peer->ended = ticks;
		return true;
	}
	if (kind == XCAP_RECORD_THREAD_END) {
		end_thread(work, work->thread, time);
		return true;
	}
	step.kind = kind < ARRAY_SIZE(step_of) ? step_of[kind] : 0;
	if (!step.kind)
		return false;
	if (step.kind == XCAP_STEP_FIBER)
		step = (struct xcap_step){ work->stream->sp_high | record->arg, step.value, 0,
					   step.kind };
	if ((kind != XCAP_RECORD_STACK && kind != XCAP_RECORD_SIGNAL_STACK) ||
	    !is_repeat(work->thread, record))
		add_marker(work->decoder, work->thread, time, step);
	return true;
}

static void take_base(const struct work *work, const struct xcap_record *record)
{
	struct xcap_stream *stream = work->stream;

	stream->time_high = (u64)record->arg << 32;
	stream->sp_high = record->word << 32;
	stream->has_base = (stream->time_high | record->time) <= work->decoder->latest_ticks;
	work->decoder->garbled += !stream->has_base;
}

/* Returns how many slots it has taken. */
static size_t take_other(struct work *work, const struct xcap_record *record, u64 ticks)
{
	u64 time = xcap_timescale_ns(&work->decoder->scale, ticks);
	u32 kind = XCAP_RECORD_KIND(record->word);

	if (kind == XCAP_RECORD_NAME ||
	    (kind >= XCAP_RECORD_COMMENT && kind <= XCAP_RECORD_COUNTER))
		return take_with_text(work, record, time);
	if (kind == XCAP_RECORD_THREAD && work->peer)
		change_author(work, record->arg, record->word, time);
	else if ((kind == XCAP_RECORD_PAUSE || kind == XCAP_RECORD_RESUME) && work->peer)
		take_pause(work, record, time);
	else if (kind == XCAP_RECORD_PARKED && work->thread && work->decoder->parking)
		take_parked(work, record, time);
	else if (work->peer ? !work->thread || !take_marker(work, record, ticks, time) :
			      !take_kernel(work, record, time))
		work->decoder->garbled++;
	return 1;
}

bool xcap_decoder_take(struct xcap_decoder *decoder, struct xcap_stream *stream, u64 limit)
{
	struct work work = { .decoder = decoder, .stream = stream };

	if (stream->process && stream->next != stream->end) {
		work.peer = xcap_peers_get(&decoder->peers, stream->process);
		work.thread = xcap_map_find(&work.peer->threads, stream->author);
	}
	while (stream->next != stream->end) {
		const struct xcap_record *record = stream->next;
		u32 kind = XCAP_RECORD_KIND(record->word);
		u64 ticks = stream->time_high | record->time;
		size_t slots = 1;

		/* An empty slot, or text without its head, is what a jump out of a probe leaves. */
		if (!record->word || kind == XCAP_RECORD_TEXT) {
			stream->next++;
			continue;
		}
		if (kind == XCAP_RECORD_BASE) {
			take_base(&work, record);
		} else if (!stream->has_base) {
			decoder->garbled++;
		} else if (ticks >= limit || xcap_decoder_full(decoder)) {
			return false;
		} else if (is_call(record->word) && work.peer) {
			/* Its process has said that it ends, and yet it runs on. */
			if (!work.thread)
				begin_thread(&work, stream->author, 0);
			if (is_excluded(&work, record->word, ticks))
				stream->next++;
			else
				take_calls(&work, ticks, limit);
			continue;
		} else {
			slots = take_other(&work, record, ticks);
		}
		if (!slots)
			break;
		stream->next += slots;
	}
	return true;
}

void xcap_decoder_free(struct xcap_decoder *decoder)
{
	xcap_slice_free(&decoder->slice);
	xcap_peers_free(&decoder->peers);
	xcap_notes_free(&decoder->notes);
	xcap_step_table_free(&decoder->steps);
}
