/* Address ranges that may nest, indexed once to find the innermost that holds an address. */
#pragma once

#include <stdint.h>

struct interval {
    uint64_t start, end;
    int value; /* the user's index; of equal ranges, the highest wins */
    int outer; /* the nearest earlier range that is still open at `start`, or -1 */
};

/* `intervals` is an stb_ds array. An empty range is left out. */
void intervals_add(struct interval **intervals, uint64_t start, uint64_t end, int value);
/* Call it after the last addition. */
void intervals_index(struct interval *intervals);
/* The value, or -1. */
int intervals_find(const struct interval *intervals, uint64_t address);
