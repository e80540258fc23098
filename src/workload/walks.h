/* The loops of the workloads. Each access is one volatile load of a word, so the compiler can neither remove,
 * merge nor reorder them, and the loops touch no other memory. */
#pragma once

#include "workload/workload.h"

#include <stddef.h>

struct walk {
    const char *name;
    int item_bytes; /* a pass makes as many accesses as there are items */
    /* Gives each item its first value, and so touches every page. */
    void (*prepare)(void *memory, size_t items, const struct workload *workload);
    /* Makes all passes, and returns the sum of what it loaded. */
    uint64_t (*run)(void *memory, size_t items, const struct workload *workload);
};

extern const struct walk WALKS[PATTERN_COUNT];
