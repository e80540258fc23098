/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the sched collector shares with its BPF programs. A thread's life is a row of stretches, each in one
 * state. memgazer ends a round at each interval. The stretches within a round are summed in the thread's
 * book; one that crosses from round to round is a span, which memgazer keeps. So a thread that does nothing
 * costs nothing. */
#pragma once

#include "collect/stacks/shared.h"
#include "collect/tasks/shared.h"

enum thread_state { STATE_RUNNING, STATE_RUNNABLE, STATE_BLOCKED, STATE_COUNT, STATE_UNKNOWN, STATE_DEAD };

enum party_kind {
    PARTY_NONE,
    PARTY_THREAD,
    PARTY_EXIT,
    PARTY_IDLE,
    PARTY_TIMER,
    PARTY_IRQ,
    PARTY_SOFTIRQ,
    PARTY_KINDS
};

/* Who woke a thread, or held the CPU that it waited for. PARTY_EXIT is a thread on its way out. */
struct party {
    __u32 kind;
    __s32 id; /* a thread's, or 0 outside the pid namespace; a softirq's number */
    char name[COMM_BYTES];
};

/* Stretches off the CPU that have one site, one state and one waker. */
struct wait_sum {
    __u64 site, cause;
    __u64 total_ns, max_ns;
    __u32 count, state;
    struct party waker;
};

enum {
    WAIT_SUMS = 4,
    /* Delays go in buckets of 64 ns up to 512 ns, and then in eight to each doubling, up to 34 s. */
    DELAY_UNIT_BITS = 6,
    DELAY_STEP_BITS = 3,
    DELAY_BUCKETS = 27 << DELAY_STEP_BITS,
};

struct sched_sums {
    __u64 spent_ns[STATE_COUNT];
    __u32 switches, preemptions, migrations, node_migrations;
    __u64 delay_ns, delay_max_ns, delay_max_at_ns;
    __u32 delays, delay_max_cpu;
    struct party holder;
    struct wait_sum waits[WAIT_SUMS];
};

/* It is sent at the thread's first event in a later round, and at its death. */
struct sched_book {
    __u32 type, state;
    __u64 thread, process;
    __u64 since_ns, site; /* of the present stretch */
    __u64 cause;          /* of the wake-up that is under way */
    __u64 copies_paid_ns;
    __u64 runtime_ns, switches, sleeps; /* the scheduler's own sums, when the thread last left a CPU */
    __s32 cpu, node;                    /* where it last ran, or -1 */
    __u8 counts;                        /* the present stretch belongs to the target */
    __u8 is_copied;                     /* its stack is its own, and no earlier one's at the site */
    __u8 oldest_wait;
    struct sched_sums sums;
    __u32 buckets[DELAY_BUCKETS];
    /* It is written first and read last, so a reader who sees an old round has seen nothing of a new one. */
    __u64 round;
};
_Static_assert(sizeof(struct sched_book) == 1320, "both sides must agree");

/* A thread's first event in a round, which ends its span. */
struct sched_edge {
    __u32 type, state; /* that has ended; STATE_UNKNOWN at a birth */
    __u64 thread, task, round;
    __u64 time_ns;
    __u32 counts, cpu;
    struct party party;
};
_Static_assert(sizeof(struct sched_edge) == 72, "both sides must agree");

struct wait_record {
    __u32 type, unused;
    __u64 thread;
    struct wait_sum sum;
};
_Static_assert(sizeof(struct wait_record) == 80, "both sides must agree");

/* It follows the copy of the user stack at a site, if there is one. */
struct wait_site_record {
    __u32 type, has_user;
    __u64 site, kernel_stack;
};
_Static_assert(sizeof(struct wait_site_record) == 24, "both sides must agree");

/* What a thread is doing when memgazer begins to watch. */
struct sched_seed {
    __u64 thread, process;
    __u64 stack_bytes; /* 0 if there is no user stack to copy */
    __u64 thread_pointer;
    __s32 tid;
    __u32 state, counts, cpu;
    __u64 registers[STACK_REGISTER_WORDS];
    __u64 kernel_stack[KERNEL_STACK_DEPTH]; /* zeros follow the last address */
};
_Static_assert(sizeof(struct sched_seed) == 48 + 8 * (STACK_REGISTER_WORDS + KERNEL_STACK_DEPTH),
               "both sides must agree");

struct sched_settings {
    __u32 times_delays, copies_user_stacks;
    __u64 least_wait_ns, most_wait_ns;
    __u64 hides_switches; /* a third of them and of the wake-ups, to test the mending */
};
