/* A ledger with its rows in the recording. */
#pragma once

#include "model/ledger.h"
#include "recording/writer.h"

struct account_title {
    const char *space;        /* a constant: "heap", "gpu" or "gpu-host" */
    const char *const *kinds; /* constants: the name of each site_key's kind */
    int device;               /* or UNKNOWN */
    int pid;
    const char *name, *allocator; /* the second may be NULL */
    int64_t start_ns;
    int64_t patience_ns; /* how long a site that mostly keeps its blocks may grow before that is news */
};

struct ledger_account {
    struct ledger ledger; /* a site_key's stack is a row of the stacks, or 0 */
    struct recording *recording;
    row_id row;
    int64_t zero_ns, patience_ns;
    const char *const *kinds;
    struct ledger_totals written;
    int64_t written_bytes;
    bool has_leaks;
};

void account_open(struct ledger_account *account, struct recording *recording, int64_t zero_ns,
                  const struct account_title *title);
/* Makes the row if the site has none yet. */
row_id account_site_row(struct ledger_account *account, struct ledger_site *site);
/* Writes what has changed, and judges leaks. Call this or the next once in each interval. */
void account_write(struct ledger_account *account, int64_t now_ns);
/* The process, or its program, has ended; or with an `end_ns` of 0, the run has. */
void account_end(struct ledger_account *account, int64_t end_ns);
void account_release(struct ledger_account *account);
