/* Turns running totals into the recording's rows. Several sources tell a thread's count, each late or in
 * part, so every reading is a lower bound and the highest stands. What no thread explains goes to thread 0,
 * and is taken back by a negative row if a thread claims it later: each interval's total stays right. */
#pragma once

#include "recording/writer.h"
#include "system/events.h"
#include "system/process.h"

/* A slot is the index of a counter: first each usage_kind, then the chosen events. */
enum { SLOTS_MAX = USAGE_KINDS + EVENTS_MAX };

struct account {
    row_id thread;
    struct tally booked[SLOTS_MAX]; /* the sum of its rows */
};

struct books {
    struct recording *recording;
    struct event *events; /* array, by slot; a twin is a slot too */
    row_id counters[SLOTS_MAX];
    struct tally totals[SLOTS_MAX];  /* of the whole target */
    struct tally claimed[SLOTS_MAX]; /* by all accounts but the next */
    struct account unclaimed;
};

/* Writes the counters' descriptions, and may do so again when they have changed. */
void books_describe(struct books *books);

/* Makes the account's rows add up to `sum`. Writes a row even for no change, which tells 0 from unknown. */
void books_set(struct books *books, struct account *account, int slot, struct tally sum);
/* Likewise, unless the account has more already. Returns the gain. */
uint64_t books_raise(struct books *books, struct account *account, int slot, struct tally sum);
void books_raise_total(struct books *books, int slot, struct tally total);
/* Gives thread 0 what the totals have beyond the accounts. */
void books_balance(struct books *books);

struct tally tally_plus(struct tally a, struct tally b);
/* Each part stops at 0. */
struct tally tally_beyond(struct tally a, struct tally b);
