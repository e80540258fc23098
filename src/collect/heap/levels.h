/* Live heap beside resident memory over time, with the gap between them explained:
 * resident = live - untouched + held by the allocator + not heap. */
#pragma once

#include "collect/heap/heap.h"

/* Shared by a run's heaps. It starts zeroed. */
struct level_budget {
    int64_t spent_ns;
};

/* Takes a reading if one is due. The ledger should be up to date. */
void levels_poll(struct heap *heap, struct level_budget *budget);
