/* What the hierarchy shares with its kernels. */
#pragma once

#include "model/hierarchy.h"
#include "model/prefetcher.h"

enum {
    PIECE_ACCESSES = 1024, /* a kernel's most at a time: its passes then work in the real first-level cache */
    GROUP = 8,             /* 32-bit values in one AVX2 vector, or two of NEON */
    VECTOR_MAX_WAYS = 64,
};

/* A unit is the 32-bit number of a line or a page. A set is a row of tags, most recently used first, padded
 * to whole groups. A tag is its unit's complement, so that 0 is an empty way. */
struct level {
    uint32_t *rows; /* NULL if the level is absent */
    uint32_t sets;
    uint64_t set_reciprocal; /* 2^64 / sets, rounded up */
    unsigned ways;
    unsigned shift; /* from L1D lines to its own units */
    /* First levels only: the line last used among units with the same low bits. These bits are part of the
     * set's number, so its unit is at the front of its row, and using it again changes nothing. */
    uint32_t *recent, recent_mask;
    void *allocation;
};

typedef void run_piece(struct hierarchy *hierarchy, struct access_batch piece, struct load_counts *counts);
run_piece run_piece_scalar, run_piece_avx2, run_piece_neon;

struct hierarchy {
    struct level levels[LEVEL_COUNT];
    unsigned line_shift; /* from addresses to L1D lines */
    bool prefetch;
    struct prefetcher prefetcher;
    run_piece *run;
};

static inline unsigned row_length(unsigned ways)
{
    return (ways + GROUP - 1) / GROUP * GROUP;
}
