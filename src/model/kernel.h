/* The passes that take a piece of a trace through the hierarchy. Each kernel_*.c compiles them for its
 * instruction set: it defines KERNEL_INLINE and row_touch, which does what row_touch_scalar does, and then
 * includes this file. tests/unit/hierarchy_test.c holds the plain twin.
 *
 * For the caches, and then again for the TLB:
 *   1. Drop the accesses to the unit last used in their set. That is most of them.
 *   2. Look the rest up in the first level, and list the misses.
 *   3. Walk the misses through the outer levels. */
#pragma once

#include "model/hierarchy_state.h"

enum { GROUP = 8, MISSED_FIRST = 1, MISSED_SECOND = 2 };

struct piece {
    const uint64_t *addresses;
    const uint8_t *kinds;
    size_t count;
    uint8_t spans[PIECE_ACCESSES];        /* not 0 if the access lies in two L1D lines */
    uint64_t chosen[PIECE_ACCESSES / 64]; /* a bit for each access that passed the filter */
};

struct miss {
    uint16_t access; /* its index in the piece */
    uint16_t units;  /* MISSED_FIRST, MISSED_SECOND or both */
};

KERNEL_INLINE uint64_t last_byte(const struct piece *piece, size_t access)
{
    return piece->addresses[access] + piece->kinds[access] % ACCESS_MAX_BYTES;
}

KERNEL_INLINE uint32_t *level_row(const struct level *level, uint64_t address, uint32_t *tag)
{
    uint64_t unit = address >> level->unit_shift;
    uint64_t round =
        __builtin_expect(level->set_shift >= 0, 1) ? unit >> level->set_shift : unit / level->sets;
    *tag = (uint32_t)round + 1;
    return level->rows + (unit - round * level->sets) * level->row_length;
}

KERNEL_INLINE bool level_touch(const struct level *level, uint64_t address)
{
    uint32_t tag, *row = level_row(level, address, &tag);
    return row_touch(row, level->ways, tag);
}

/* Fills in `spans`, and returns the number of loads. The compiler vectorises it. */
KERNEL_INLINE unsigned survey(struct piece *piece, unsigned line_shift)
{
    const uint64_t *restrict addresses = piece->addresses;
    const uint8_t *restrict kinds = piece->kinds;
    uint8_t *restrict spans = piece->spans;
    /* Lines of more than 256 bytes get some false marks, which only cost time. */
    uint8_t line_mask = (uint8_t)((1U << line_shift) - 1);
    uint16_t stores = 0;
    size_t count = piece->count;
    for (size_t i = 0; i < count; i++) {
        spans[i] = (uint8_t)(~addresses[i] & line_mask) < (uint8_t)(kinds[i] % ACCESS_MAX_BYTES);
        stores += kinds[i] / ACCESS_STORE;
    }
    return count - stores;
}

KERNEL_INLINE bool is_news(const struct level *level, uint64_t unit)
{
    uint64_t *recent = &level->recent[unit & level->recent_mask];
    bool differs = *recent != unit;
    *recent = unit;
    return differs;
}

/* The filter's bits for a whole group in which no access spans two lines. All addresses are loaded before the
 * table is touched, because a load may have to wait for the addresses of the stores before it. */
KERNEL_INLINE unsigned filter_plain_group(const struct level *level, const uint64_t *addresses)
{
    uint64_t units[GROUP];
    unsigned bits = 0;
#pragma GCC unroll 8
    for (int i = 0; i < GROUP; i++)
        units[i] = addresses[i] >> level->unit_shift;
#pragma GCC unroll 8
    for (int i = 0; i < GROUP; i++)
        bits |= (unsigned)is_news(level, units[i]) << i;
    return bits;
}

KERNEL_INLINE unsigned filter_any_group(const struct level *level, const struct piece *piece, size_t start)
{
    unsigned bits = 0;
    for (size_t i = start; i < start + GROUP && i < piece->count; i++) {
        bool first = is_news(level, piece->addresses[i] >> level->unit_shift);
        bool second = is_news(level, last_byte(piece, i) >> level->unit_shift);
        bits |= (unsigned)(first | second) << (i - start);
    }
    return bits;
}

KERNEL_INLINE void filter(const struct level *level, struct piece *piece)
{
    uint64_t word = 0;
    for (size_t start = 0; start < piece->count; start += GROUP) {
        uint64_t spans = 1;
        if (start + GROUP <= piece->count)
            memcpy(&spans, piece->spans + start, GROUP);
        uint64_t bits = spans ? filter_any_group(level, piece, start)
                              : filter_plain_group(level, piece->addresses + start);
        word = (start % 64 ? word : 0) | bits << start % 64;
        piece->chosen[start / 64] = word;
    }
}

/* Passes 1 and 2. Returns the number of misses. The level comes by value, so that its fields stay in
 * registers across the stores to its tables. */
KERNEL_INLINE size_t run_first_level(struct level level, struct piece *piece, struct miss *misses)
{
    filter(&level, piece);
    size_t count = 0;
    for (size_t start = 0; start < piece->count; start += 64) {
        for (uint64_t bits = piece->chosen[start / 64]; bits; bits &= bits - 1) {
            size_t access = start + __builtin_ctzll(bits);
            uint64_t address = piece->addresses[access];
            bool spans = piece->spans[access];
            unsigned units = level_touch(&level, address) ? 0 : MISSED_FIRST;
            if (spans && !level_touch(&level, last_byte(piece, access)))
                units |= MISSED_SECOND;
            misses[count] = (struct miss){access, units};
            count += units != 0;
        }
    }
    return count;
}

/* Brings a line into the outer caches. Returns how many of the two lacked it. */
KERNEL_INLINE unsigned fetch_line(const struct level *levels, uint64_t address)
{
    if (levels[LEVEL_L2].rows && level_touch(&levels[LEVEL_L2], address))
        return 0;
    return level_touch(&levels[LEVEL_LLC], address) ? 1 : 2;
}

KERNEL_INLINE unsigned demand_line(struct hierarchy *hierarchy, uint64_t address)
{
    unsigned depth = fetch_line(hierarchy->levels, address);
    if (hierarchy->prefetch) {
        unsigned line_shift = hierarchy->levels[LEVEL_L1D].unit_shift;
        struct prefetch_run run = prefetcher_observe(&hierarchy->prefetcher, address, line_shift);
        for (int i = 0; i < run.count; i++)
            fetch_line(hierarchy->levels, (uint64_t)(run.first + i * run.step) << line_shift);
    }
    return depth;
}

KERNEL_INLINE void run_caches(struct hierarchy *hierarchy, struct piece *piece, struct load_counts *counts)
{
    struct miss misses[PIECE_ACCESSES];
    size_t count = run_first_level(hierarchy->levels[LEVEL_L1D], piece, misses);
    /* The last level's rows do not fit in the real inner caches: ask for them all before the first is used.
     */
    for (size_t i = 0; i < count; i++) {
        uint32_t tag;
        __builtin_prefetch(
            level_row(&hierarchy->levels[LEVEL_LLC], piece->addresses[misses[i].access], &tag));
    }
    for (size_t i = 0; i < count; i++) {
        size_t access = misses[i].access;
        unsigned depth =
            misses[i].units & MISSED_FIRST ? demand_line(hierarchy, piece->addresses[access]) : 0;
        if (misses[i].units & MISSED_SECOND) {
            unsigned second = demand_line(hierarchy, last_byte(piece, access));
            depth = second > depth ? second : depth;
        }
        bool is_load = !(piece->kinds[access] & ACCESS_STORE);
        counts->misses[LEVEL_L1D] += is_load;
        counts->misses[LEVEL_L2] += is_load & (depth > 0);
        counts->misses[LEVEL_LLC] += is_load & (depth > 1);
    }
}

KERNEL_INLINE void run_tlb(struct hierarchy *hierarchy, struct piece *piece, struct load_counts *counts)
{
    struct miss misses[PIECE_ACCESSES];
    size_t count = run_first_level(hierarchy->levels[LEVEL_DTLB], piece, misses);
    const struct level *outer = &hierarchy->levels[LEVEL_STLB];
    for (size_t i = 0; i < count; i++) {
        size_t access = misses[i].access;
        bool walks = misses[i].units & MISSED_FIRST && !level_touch(outer, piece->addresses[access]);
        if (misses[i].units & MISSED_SECOND)
            walks |= !level_touch(outer, last_byte(piece, access));
        bool is_load = !(piece->kinds[access] & ACCESS_STORE);
        counts->misses[LEVEL_DTLB] += is_load;
        counts->misses[LEVEL_STLB] += is_load & walks;
    }
}

KERNEL_INLINE void run_passes(struct hierarchy *hierarchy, struct access_batch batch,
                              struct load_counts *counts)
{
    struct piece piece; /* no initialiser: it would clear the arrays */
    piece.addresses = batch.addresses;
    piece.kinds = batch.kinds;
    piece.count = batch.count;
    counts->loads += survey(&piece, hierarchy->levels[LEVEL_L1D].unit_shift);
    run_caches(hierarchy, &piece, counts);
    run_tlb(hierarchy, &piece, counts);
}
