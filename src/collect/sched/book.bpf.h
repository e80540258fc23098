/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Keeping each thread's book. The scheduler's lock is held at every event that ends a stretch, so no two
 * meet. */
#pragma once

#include "collect/sched/party.bpf.h"

/* By the address of the task. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16);
    __type(key, __u64);
    __type(value, struct sched_book);
} sched_books SEC(".maps");

const volatile struct sched_settings sched_settings = {0};
static const struct sched_book NO_BOOK = {RECORD_SCHED_BOOK, STATE_UNKNOWN, .cpu = -1, .node = -1};

bool sched_active = false;
__u64 sched_round = 0; /* memgazer starts it at 1 */

static __always_inline void book_note_kernels_sums(struct sched_book *book, kernel_pointer task)
{
    book->runtime_ns = TASK_LONG(task, runtime);
    book->switches = task_count_switches(task);
    book->sleeps = TASK_LONG(task, nvcsw);
}

static __noinline struct sched_book *book_create(kernel_pointer task, const struct followed *followed)
{
    bpf_map_update_elem(&sched_books, &task, &NO_BOOK, BPF_NOEXIST);
    struct sched_book *book = bpf_map_lookup_elem(&sched_books, &task);
    if (!book) {
        count_lost_event();
        return NULL;
    }
    book->thread = followed->thread;
    book->process = followed->process;
    book->counts = tasks_counts_now(task);
    book_note_kernels_sums(book, task);
    return book;
}

/* NULL for a stranger. */
static __always_inline struct sched_book *book_find(kernel_pointer task)
{
    struct sched_book *book = bpf_map_lookup_elem(&sched_books, &task);
    const struct followed *followed = book ? NULL : tasks_find(task);
    return followed ? book_create(task, followed) : book;
}

static __always_inline void book_send(struct sched_book *book)
{
    if (book->round && !ring_send(book, sizeof *book))
        count_lost_event();
}

static __always_inline void book_close(struct sched_book *book, kernel_pointer task)
{
    book->state = STATE_DEAD;
    book_send(book);
    bpf_map_delete_elem(&sched_books, &task);
}

static __noinline void wait_sum_send(const struct sched_book *book, struct wait_sum *sum)
{
    if (!sum->count)
        return;
    struct wait_record record = {RECORD_WAIT, .thread = book->thread, .sum = *sum};
    if (!ring_send(&record, sizeof record))
        __sync_fetch_and_add(&probes_lost_events, sum->count);
    sum->count = 0;
}

static __noinline void book_add_wait(struct sched_book *book, __u64 ns, __u64 cause)
{
    struct wait_sum *sum = NULL;
    for (int i = 0; i < WAIT_SUMS && !sum; i++) {
        struct wait_sum *each = &book->sums.waits[i];
        if (each->site == book->site && each->cause == cause && each->state == book->state && each->count)
            sum = each;
    }
    if (!sum) {
        sum = &book->sums.waits[book->oldest_wait++ % WAIT_SUMS];
        wait_sum_send(book, sum);
        *sum = (struct wait_sum){book->site, cause, .state = book->state};
        party_describe(&sum->waker, cause);
    }
    sum->count++;
    sum->total_ns += ns;
    sum->max_ns = sum->max_ns > ns ? sum->max_ns : ns;
    if (book->is_copied) /* before another copy takes the site */
        wait_sum_send(book, sum);
}

/* Global, and without branches, to spare the verifier. */
__noinline __u32 sched_delay_bucket(__u64 ns)
{
    __u64 units = ns >> DELAY_UNIT_BITS, rest = units >> DELAY_STEP_BITS, shift = 0;
    for (int bits = 16; bits; bits /= 2) {
        __u64 step = -(rest >> bits) >> 63;
        barrier_var(step);
        rest >>= step * bits;
        shift += step * bits;
    }
    return (shift << DELAY_STEP_BITS) + (units >> shift);
}

static __noinline void book_add_delay(struct sched_book *book, __u64 now, kernel_pointer last)
{
    struct sched_sums *sums = &book->sums;
    __u64 ns = now - book->since_ns, bucket = sched_delay_bucket(ns);
    bucket = bucket < DELAY_BUCKETS ? bucket : DELAY_BUCKETS - 1;
    barrier_var(bucket);
    if (bucket < DELAY_BUCKETS)
        book->buckets[bucket]++;
    sums->delays++;
    sums->delay_ns += ns;
    if (ns <= sums->delay_max_ns)
        return;
    sums->delay_max_ns = ns;
    sums->delay_max_at_ns = book->since_ns;
    sums->delay_max_cpu = bpf_get_smp_processor_id();
    holder_describe(&sums->holder, last, book->since_ns, now);
}

/* The first event of a round. `other` is as for book_turn. */
static __noinline void book_renew(struct sched_book *book, kernel_pointer task, __u64 now, __u64 other)
{
    struct sched_edge edge = {RECORD_SCHED_EDGE, book->state, book->thread, task,
                              sched_round,       now,         book->counts, bpf_get_smp_processor_id()};
    if (book->state == STATE_RUNNABLE)
        holder_describe(&edge.party, other, book->since_ns, now);
    else
        party_describe(&edge.party, other);
    book_send(book);
    if (!ring_send(&edge, sizeof edge))
        count_lost_event();
    *(volatile __u64 *)&book->round = edge.round;
    barrier();
    __builtin_memset(&book->sums, 0, sizeof book->sums);
    if (sched_settings.times_delays)
        __builtin_memset(book->buckets, 0, sizeof book->buckets);
}

/* Ends the present stretch, and begins one in `state`. `other` is the cause of a wake-up, or the task that
 * leaves the CPU, or 0. Clocks of different CPUs may disagree by a little, so time never goes back. */
static __always_inline void book_turn(struct sched_book *book, kernel_pointer task, enum thread_state state,
                                      __u64 now, __u64 other, bool with_stacks)
{
    now = now > book->since_ns ? now : book->since_ns;
    __u64 ns = now - book->since_ns;
    __u32 ended = book->state;
    if (book->round != sched_round) {
        book_renew(book, task, now, other);
    } else if (book->counts && ended < STATE_COUNT) {
        book->sums.spent_ns[ended] += ns;
        if (ended == STATE_RUNNABLE && sched_settings.times_delays)
            book_add_delay(book, now, other);
        if (with_stacks && ended != STATE_RUNNING && ns >= sched_settings.least_wait_ns &&
            ns <= sched_settings.most_wait_ns)
            book_add_wait(book, ns, ended == STATE_BLOCKED ? other : 0);
    }
    book->state = state;
    book->since_ns = now;
}
