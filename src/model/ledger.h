/* The live blocks of one process on one device, and what each site has done. A block may be a sample that
 * stands for others: sites then have estimates, while the totals stay exact. Changes come in the order in
 * which they happened, with times that need only be roughly in order. */
#pragma once

#include "model/block_table.h"
#include "model/leaks.h"

#include <stddef.h>

enum {
    SHORT_LIFE_NS = 100000,
    LIFETIME_DECADES = 12, /* below 1 us, below 10 us, and so on; the last has no end */
};

struct site_key {
    int64_t stack, kind; /* the caller's own numbers */
};

struct site_tally {
    double allocations, frees, short_lived;
    double lifetime_ns; /* summed over the frees */
    int64_t allocated_bytes, longest_life_ns;
    /* Of the resizes that made a block larger: their number, what they added, and the old sizes. */
    double regrowths, grown_bytes, carried_bytes, moved_bytes;
};

struct ledger_site {
    struct site_key key;
    struct site_tally tally; /* its reader may clear it */
    int64_t live_bytes;
    double live_blocks;
    int64_t row, stored_peak_bytes, stored_live_bytes; /* its reader's */
    bool has_leaked;                                   /* likewise */
    /* The ledger's own. */
    int64_t bytes_at_peak, floor_bytes, freed_bytes;
    uint64_t peaks_seen;
    int64_t *floors; /* NULL while all were 0 */
};

struct ledger_totals {
    int64_t allocations, allocated_bytes, frees;
    int64_t unknown_frees; /* of blocks that are older than the ledger */
};

struct ledger {
    struct block_table blocks;
    struct ledger_block *ranges; /* array by address: the blocks that can go in parts */
    struct {
        struct site_key key;
        struct ledger_site *value;
    } * sites;
    struct ledger_totals totals;
    double lifetimes[LIFETIME_DECADES]; /* its reader may clear them */
    int64_t live_bytes, peak_bytes, peak_ns;
    int64_t high_bytes; /* the most since its reader last set it */
    bool is_sampled;
    /* Its own. */
    struct ledger_site *recent_sites[32];
    uint64_t peaks;
    int64_t start_ns, window_ns, window_end_ns;
    int windows;
    int64_t unknown_frees_then[2]; /* at the last two doublings of the window, the earlier first */
};

struct allocation {
    uint64_t address;
    int64_t bytes, time_ns;
    struct ledger_site *site;
    int64_t weight_bytes; /* what it stands for; 0 for itself */
    uint32_t tag;
};

void ledger_init(struct ledger *ledger, int64_t start_ns);
void ledger_release(struct ledger *ledger);
/* The pointer holds as long as the ledger. */
struct ledger_site *ledger_site(struct ledger *ledger, struct site_key key);

/* A block that is still at the address has been freed unseen. */
void ledger_add(struct ledger *ledger, const struct allocation *allocation);
/* Gives the block's size, or -1. `began_ns` is 0, or when the call began if it is told late: a younger block
 * is then another's. */
int64_t ledger_remove(struct ledger *ledger, uint64_t address, int64_t time_ns, int64_t began_ns);
/* After ledger_add, for a block that replaces one of `old_bytes`. */
void ledger_note_resize(const struct allocation *allocation, int64_t old_bytes, bool has_moved);

/* The same for mappings, which any range of addresses can cut. It gives how many bytes went. */
void ledger_add_range(struct ledger *ledger, const struct allocation *allocation);
int64_t ledger_remove_range(struct ledger *ledger, uint64_t address, int64_t bytes, int64_t time_ns,
                            int64_t began_ns);

/* The one that holds the address, or NULL. The pointer holds until the next change. */
const struct ledger_block *ledger_range_at(const struct ledger *ledger, uint64_t address);

/* For blocks that are only counted: their bytes went up by as much as `rise`, and ended `change` higher. */
void ledger_drift(struct ledger *ledger, int64_t rise, int64_t change, int64_t time_ns);
/* Lets time pass. */
void ledger_advance(struct ledger *ledger, int64_t time_ns);

int64_t ledger_bytes_at_peak(const struct ledger *ledger, const struct ledger_site *site);
bool ledger_find_leak(const struct ledger *ledger, const struct ledger_site *site, struct leak *leak);
/* Whether it has kept more than it has freed, as one does that builds a structure. */
bool ledger_site_mostly_keeps(const struct ledger_site *site);
