/* What the views of the heap and of GPU memory share: sums over the recording's ledgers of one space. */
#pragma once

#include "analysis/stacks.h"

/* A stack and a kind, in the processes of one name. Its peak is that of the process whose own was highest. */
struct site_sum {
    const struct frame *stack;
    const char *kind, *name; /* the report keeps them */
    int pid;                 /* 0 for several */
    double allocations, frees, short_lived, live_blocks, lifetime_ns, longest_life_ns;
    double allocated_bytes, peak_bytes, live_bytes;
    double regrowths, grown_bytes, carried_bytes, moved_bytes;
    int64_t peak_ledger;
};

/* An array, with the most bytes first. */
struct site_sum *ledger_sum_sites(struct analysis *analysis, const char *space);
/* With a row for each sum, in their order. */
struct table *ledger_add_sites(struct analysis *analysis, const char *name, const char *title,
                               const struct site_sum *sums);

struct leak_wording {
    const char *space, *table, *finding, *advice; /* constants */
};

/* A table and findings. An interval's findings are only the leaks that are new in it. */
void ledger_add_leaks(struct analysis *analysis, const struct leak_wording *wording);
void ledger_add_lifetimes(struct analysis *analysis, const char *space, const char *name);
/* A row for each ledger: a process's program, on one device. */
struct table *ledger_add_processes(struct analysis *analysis, const char *space, const char *name,
                                   const char *title);
