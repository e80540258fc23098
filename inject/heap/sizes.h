/* The sizes of the blocks that are not sampled, so that their frees are counted exactly. There is a byte for
 * each 16 of the heap, and a second such plane for the blocks that start 8 further on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SIZES_UNKNOWN = -1,
    SIZES_LEAF_BITS = 26,
    SIZES_TABLE_BITS = 11,
    SIZES_PLANE_BYTES = (1 << SIZES_LEAF_BITS) / 16 + 64,
    /* Otherwise the byte is the size plus 1. A block this large has the next two bytes to itself. */
    SIZES_IN_NEXT_BYTES = UINT8_MAX,
};

extern uint8_t **sizes_tables[1 << SIZES_TABLE_BITS];

/* NULL if there is no memory for it. */
uint8_t *sizes_make_place(uint64_t address);

static inline uint8_t *sizes_place(uint64_t address)
{
    uint64_t leaf = address >> SIZES_LEAF_BITS, count = 1 << SIZES_TABLE_BITS;
    uint8_t **table = __atomic_load_n(&sizes_tables[leaf / count % count], __ATOMIC_RELAXED);
    uint8_t *bytes = table ? __atomic_load_n(&table[leaf % count], __ATOMIC_RELAXED) : NULL;
    if (!bytes || address % 8)
        return NULL;
    return bytes + address % (1 << SIZES_LEAF_BITS) / 16 + (address & 8 ? SIZES_PLANE_BYTES : 0);
}

static inline void sizes_put(uint8_t *place, uint16_t bytes)
{
    if (bytes + 1 < SIZES_IN_NEXT_BYTES) {
        *place = bytes + 1;
    } else {
        place[0] = SIZES_IN_NEXT_BYTES;
        place[1] = bytes & UINT8_MAX;
        place[2] = bytes >> 8;
    }
}

/* Forgets it too. */
static inline int sizes_take(uint8_t *place)
{
    int first = place ? *place : 0;
    if (!first)
        return SIZES_UNKNOWN;
    *place = 0;
    if (first != SIZES_IN_NEXT_BYTES)
        return first - 1;
    int bytes = place[1] | place[2] << 8;
    place[1] = place[2] = 0;
    return bytes;
}
