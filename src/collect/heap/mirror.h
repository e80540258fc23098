/* A heap that hears of every call. The blocks that are not sampled are kept beside the ledger, so that the
 * totals are exact all the same. */
#pragma once

#include "collect/heap/calls.h"
#include "collect/heap/heap.h"

struct heap_mirror {
    struct heap heap;
    struct block_table unsampled;
};

/* `stack` is a row, or 0. */
void mirror_apply(struct heap_mirror *mirror, const struct heap_call *call, row_id stack);
void mirror_release(struct heap_mirror *mirror);
