/* What the hierarchy shares with its kernels. */
#pragma once

#include "model/hierarchy.h"
#include "model/prefetcher.h"

#include <string.h>

enum {
    PIECE_ACCESSES = 1024, /* a kernel's most at a time: its passes then work in the real first-level cache */
    ROW_ALIGNMENT = 8,     /* in tags: one AVX2 vector, two of NEON */
    VECTOR_MAX_WAYS = 64,
};

/* A set is a row of tags, most recently used first. An empty way, and the padding, is 0. Tags have 32 bits,
 * so two addresses are taken as one if they are a multiple of 2^32 ways' sizes apart: 16 TiB for a usual
 * L1D. */
struct level {
    uint32_t *rows; /* NULL if the level is absent */
    uint64_t sets;
    unsigned ways, row_length;
    unsigned unit_shift;
    int set_shift; /* -1 unless `sets` is a power of two */
    /* First levels only: the unit last used among those with the same low bits. These bits are part of the
     * set's number, so that unit is at the front of its row, and using it again changes nothing. */
    uint64_t *recent, recent_mask;
    void *allocation;
};

typedef void run_piece(struct hierarchy *hierarchy, struct access_batch piece, struct load_counts *counts);
run_piece run_piece_scalar, run_piece_avx2, run_piece_neon;

struct hierarchy {
    struct level levels[LEVEL_COUNT];
    bool prefetch;
    struct prefetcher prefetcher;
    run_piece *run;
};

/* Moves `tag` to the front of the row, where it pushes out the last one if it is new. True if it was there.
 */
static inline bool row_touch_scalar(uint32_t *row, unsigned ways, uint32_t tag)
{
    uint32_t carried = tag;
    for (unsigned way = 0; way < ways; way++) {
        uint32_t found = row[way];
        row[way] = carried;
        if (found == tag)
            return true;
        carried = found;
    }
    return false;
}
