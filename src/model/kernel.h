/* The passes that take a piece of a trace through the hierarchy. Each kernel_*.c compiles them for its
 * instruction set: it defines KERNEL_TARGET and its own list_lines, keep_different and row_touch (see
 * steps.h), and then includes this file. tests/unit/hierarchy_test.c holds the plain twin.
 *
 * The piece becomes a list of lines, and each pass shortens the list: first by the uses that cannot change a
 * set, then by each level's hits. A pass only marks entries, and keep_different then drops them. That is
 * because a load may have to wait for the addresses of all stores before it, so a store whose address
 * depends on a look-up would put the look-ups in single file. */
#pragma once

#include "model/steps.h"

#include <string.h>

KERNEL_INLINE unsigned count_loads(struct access_batch piece)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t stores = 0, i = 0;
    for (uint64_t kinds; i + sizeof kinds <= piece.count; i += sizeof kinds) {
        memcpy(&kinds, piece.kinds + i, sizeof kinds);
        stores += (kinds / ACCESS_STORE & ones) * ones >> 56; /* the sum of eight bytes */
    }
    for (; i < piece.count; i++)
        stores += piece.kinds[i] / ACCESS_STORE;
    return piece.count - stores;
}

/* How many loads have an entry in the list. */
KERNEL_INLINE unsigned count_listed_loads(const struct list *list, const uint8_t *kinds)
{
    unsigned loads = 0;
    uint32_t previous = NO_ACCESS;
    for (size_t i = 0; i < list->count; i++) {
        uint32_t access = list->accesses[i] == NO_ACCESS ? previous : list->accesses[i];
        loads += (access != previous) & (kinds[access == NO_ACCESS ? 0 : access] < ACCESS_STORE);
        previous = access;
    }
    return loads;
}

KERNEL_INLINE void drop_repeats(struct list *list)
{
    uint32_t *before = (uint32_t *)((char *)list + offsetof(struct list, units)) - 1;
    *before = list->count ? ~list->units[0] : 0;
    keep_different(list, before);
}

KERNEL_INLINE uint32_t replace_recent(uint32_t *recent, uint32_t mask, uint32_t unit)
{
    uint32_t earlier = recent[unit & mask];
    recent[unit & mask] = unit;
    return earlier;
}

/* Drops each use of the unit that was last used in its set. */
KERNEL_INLINE void drop_most_recent(const struct level *level, struct list *list)
{
    uint32_t earlier[2 * PIECE_ACCESSES + GROUP], *recent = level->recent, mask = level->recent_mask;
    size_t i = 0, count = list->count;
    for (; i + GROUP <= count; i += GROUP) {
        uint32_t units[GROUP]; /* all loaded before the table is touched */
#pragma GCC unroll 8
        for (int lane = 0; lane < GROUP; lane++)
            units[lane] = __atomic_load_n(&list->units[i + lane], __ATOMIC_RELAXED);
#pragma GCC unroll 8
        for (int lane = 0; lane < GROUP; lane++)
            __atomic_store_n(&earlier[i + lane], replace_recent(recent, mask, units[lane]), __ATOMIC_RELAXED);
    }
    for (; i < count; i++)
        earlier[i] = replace_recent(recent, mask, list->units[i]);
    keep_different(list, earlier);
}

/* The unit's set is the unit modulo the sets: the fraction of unit / sets, times the sets. */
KERNEL_INLINE uint32_t *row_of(const struct level *level, unsigned ways, uint32_t unit)
{
    uint64_t set = (unsigned __int128)(level->set_reciprocal * unit) * level->sets >> 64;
    return level->rows + set * row_length(ways);
}

/* The level comes by value, so that its fields stay in registers across the stores to its rows. */
KERNEL_INLINE void mark_hits(struct level level, unsigned ways, const struct list *list, uint32_t *marks)
{
    size_t count = list->count;
    uint32_t *next_row = count ? row_of(&level, ways, list->units[0] >> level.shift) : NULL;
    for (size_t i = 0; i < count; i++) {
        uint32_t unit = list->units[i], *row = next_row;
        next_row = row_of(&level, ways, list->units[i + 1] >> level.shift);
        marks[i] = unit + !row_touch(row, ways, ~(unit >> level.shift));
    }
}

/* Looks each entry up, and keeps the misses. The usual numbers of ways get code of their own. */
KERNEL_FUNCTION void drop_hits(const struct level *level, struct list *list)
{
    uint32_t marks[LIST_CAPACITY + GROUP];
    if (level->ways == 4)
        mark_hits(*level, 4, list, marks);
    else if (level->ways == 8)
        mark_hits(*level, 8, list, marks);
    else if (level->ways == 12)
        mark_hits(*level, 12, list, marks);
    else if (level->ways == 16)
        mark_hits(*level, 16, list, marks);
    else
        mark_hits(*level, level->ways, list, marks);
    keep_different(list, marks);
}

KERNEL_INLINE void append(struct list *list, uint32_t unit, uint32_t access)
{
    list->units[list->count] = unit;
    list->accesses[list->count++] = access;
}

/* Copies the first level's misses, each followed by what it makes the prefetcher fetch. */
KERNEL_INLINE void add_prefetches(struct hierarchy *hierarchy, const struct list *misses, struct list *all)
{
    all->count = 0;
    for (size_t i = 0; i < misses->count; i++) {
        append(all, misses->units[i], misses->accesses[i]);
        struct prefetch_run run =
            prefetcher_observe(&hierarchy->prefetcher, misses->units[i], hierarchy->line_shift);
        for (int line = 0; line < run.count; line++)
            append(all, run.first + line * run.step, NO_ACCESS);
    }
}

KERNEL_INLINE void run_level(struct hierarchy *hierarchy, enum level_id id, struct list *list,
                             const uint8_t *kinds, struct load_counts *counts)
{
    const struct level *level = &hierarchy->levels[id];
    if (level->recent)
        drop_most_recent(level, list);
    if (level->rows)
        drop_hits(level, list);
    counts->misses[id] += count_listed_loads(list, kinds);
}

KERNEL_INLINE void list_pages(const struct list *lines, unsigned shift, struct list *pages)
{
    size_t count = pages->count = lines->count;
    for (size_t start = 0; start < count; start += GROUP) /* whole groups, which the compiler vectorises */
        for (size_t i = start; i < start + GROUP; i++)
            pages->units[i] = lines->units[i] >> shift;
    memcpy(pages->accesses, lines->accesses, count * sizeof *lines->accesses);
}

KERNEL_INLINE void run_passes(struct hierarchy *hierarchy, struct access_batch piece,
                              struct load_counts *counts)
{
    struct list lines, other;
    counts->loads += count_loads(piece);
    list_lines(&lines, piece, hierarchy->line_shift);
    drop_repeats(&lines);

    list_pages(&lines, hierarchy->page_shift - hierarchy->line_shift, &other);
    drop_repeats(&other);
    run_level(hierarchy, LEVEL_DTLB, &other, piece.kinds, counts);
    run_level(hierarchy, LEVEL_STLB, &other, piece.kinds, counts);

    run_level(hierarchy, LEVEL_L1D, &lines, piece.kinds, counts);
    if (hierarchy->prefetch)
        add_prefetches(hierarchy, &lines, &other);
    struct list *outer = hierarchy->prefetch ? &other : &lines;
    run_level(hierarchy, LEVEL_L2, outer, piece.kinds, counts);
    run_level(hierarchy, LEVEL_LLC, outer, piece.kinds, counts);
}
