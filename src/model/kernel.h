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

KERNEL_INLINE unsigned loads_of(uint8_t kind)
{
    return kind < ACCESS_STORE ? 1 + kind / ACCESS_EXTRA_LOAD : 0;
}

KERNEL_INLINE unsigned count_loads(struct access_batch piece)
{
    enum { LANES = 32 };
    _Static_assert(PIECE_ACCESSES / LANES * 4 <= UINT8_MAX, "a lane's sum fits its byte");
    uint8_t __attribute__((vector_size(LANES))) kinds, sums = {0};
    size_t loads = 0, i = 0;
    for (; i + LANES <= piece.count; i += LANES) {
        memcpy(&kinds, piece.kinds + i, LANES);
        sums += (1 + kinds / ACCESS_EXTRA_LOAD) & (kinds < ACCESS_STORE);
    }
    for (int lane = 0; lane < LANES; lane++)
        loads += sums[lane];
    for (; i < piece.count; i++)
        loads += loads_of(piece.kinds[i]);
    return loads;
}

/* How many loads have an entry in the list. */
KERNEL_INLINE unsigned count_listed_loads(const struct list *list, const uint8_t *kinds)
{
    unsigned loads = 0;
    uint32_t previous = NO_ACCESS;
    for (size_t i = 0; i < list->count; i++) {
        bool is_access = list->accesses[i] != NO_ACCESS;
        uint32_t access = is_access ? list->accesses[i] : previous;
        uint8_t kind = kinds[access == NO_ACCESS ? 0 : access];
        loads += is_access & ((access != previous) | (kind >= ACCESS_EXTRA_LOAD)) & (kind < ACCESS_STORE);
        previous = access;
    }
    return loads;
}

KERNEL_INLINE void drop_repeats(struct list *list)
{
    uint32_t *before = (uint32_t *)((char *)list + offsetof(struct list, lines)) - 1;
    *before = list->count ? ~list->lines[0] : 0;
    keep_different(list, list, before, 0);
}

KERNEL_INLINE uint32_t replace_recent(uint32_t *recent, uint32_t mask, unsigned shift, uint32_t line)
{
    uint32_t *place = &recent[line >> shift & mask], earlier = *place;
    *place = line;
    return earlier;
}

/* Copies the list, less each use of the unit that was last used in its set. `shift` is the level's. */
KERNEL_INLINE void drop_most_recent(const struct level *level, unsigned shift, struct list *to,
                                    const struct list *from)
{
    uint32_t earlier[2 * PIECE_ACCESSES + GROUP], *recent = level->recent, mask = level->recent_mask;
    size_t i = 0, count = from->count;
    /* A group is loaded before the table is touched. Relaxed atomics keep the compiler from vectorising
     * that, which would cost more than it saves. */
    for (; i + GROUP <= count; i += GROUP) {
        uint32_t lines[GROUP];
#pragma GCC unroll 8
        for (int lane = 0; lane < GROUP; lane++)
            lines[lane] = __atomic_load_n(&from->lines[i + lane], __ATOMIC_RELAXED);
#pragma GCC unroll 8
        for (int lane = 0; lane < GROUP; lane++)
            __atomic_store_n(&earlier[i + lane], replace_recent(recent, mask, shift, lines[lane]),
                             __ATOMIC_RELAXED);
    }
    for (; i < count; i++)
        earlier[i] = replace_recent(recent, mask, shift, from->lines[i]);
    keep_different(to, from, earlier, shift);
}

/* Finds where each entry's row starts, as an index into the level's rows. */
KERNEL_INLINE void find_rows(struct level level, unsigned ways, const struct list *list,
                             uint32_t *restrict starts)
{
    size_t count = list->count;
    if (level.sets & (level.sets - 1)) {
        /* The remainder of unit / sets is its fraction times the sets. */
        for (size_t i = 0; i < count; i++) {
            uint64_t fraction = level.set_reciprocal * (list->lines[i] >> level.shift);
            starts[i] = (uint32_t)((unsigned __int128)fraction * level.sets >> 64) * row_length(ways);
        }
    } else {
        for (size_t i = 0; i < count; i += GROUP) {
            uint32_t __attribute__((vector_size(GROUP * sizeof(uint32_t)))) group;
            memcpy(&group, list->lines + i, sizeof group);
            group = (group >> level.shift & (level.sets - 1)) * row_length(ways);
            memcpy(starts + i, &group, sizeof group);
        }
    }
}

/* Asks the real caches for the rows that the list will use. */
KERNEL_INLINE void fetch_rows(const struct level *level, const struct list *list)
{
    uint32_t starts[LIST_CAPACITY + GROUP];
    size_t count = list->count;
    find_rows(*level, level->ways, list, starts);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(level->rows + starts[i]);
}

/* A hit's mark is its line. The level comes by value, so that its fields stay in registers across the stores
 * to its rows. */
KERNEL_INLINE void mark_hits(struct level level, unsigned ways, const struct list *list, uint32_t *marks)
{
    uint32_t starts[LIST_CAPACITY + GROUP];
    size_t count = list->count;
    starts[0] = starts[count] = 0;
    find_rows(level, ways, list, starts);
    uint32_t next = starts[0]; /* loaded a turn early, before the store to the row */
    for (size_t i = 0; i < count; i++) {
        uint32_t line = list->lines[i], *row = level.rows + next;
        next = starts[i + 1];
        marks[i] = line + !row_touch(row, ways, ~(line >> level.shift));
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
    keep_different(list, list, marks, 0);
}

/* Copies the first level's misses, each followed by what it makes the prefetcher fetch. */
KERNEL_INLINE void add_prefetches(struct hierarchy *hierarchy, const struct list *misses, struct list *all)
{
    all->count = 0;
    for (size_t i = 0; i < misses->count; i++) {
        append(all, misses->lines[i], misses->accesses[i]);
        struct prefetch_run run =
            prefetcher_observe(&hierarchy->prefetcher, misses->lines[i], hierarchy->line_shift);
        for (int line = 0; line < run.count; line++)
            append(all, run.first + line * run.step, NO_ACCESS);
    }
}

/* Leaves the level's misses in the list, and counts them. */
KERNEL_INLINE void run_level(struct hierarchy *hierarchy, enum level_id id, struct list *list,
                             const uint8_t *kinds, struct load_counts *counts)
{
    if (hierarchy->levels[id].rows && list->count)
        drop_hits(&hierarchy->levels[id], list);
    counts->misses[id] += count_listed_loads(list, kinds);
}

KERNEL_INLINE void run_passes(struct hierarchy *hierarchy, struct access_batch piece,
                              struct load_counts *counts)
{
    struct list lines, misses, other;
    counts->loads += count_loads(piece);
    lines.count = 0;
    list_lines(&lines, piece, hierarchy->line_shift);
    drop_repeats(&lines);

    drop_most_recent(&hierarchy->levels[LEVEL_L1D], 0, &misses, &lines);
    run_level(hierarchy, LEVEL_L1D, &misses, piece.kinds, counts);
    if (hierarchy->prefetch)
        add_prefetches(hierarchy, &misses, &other);
    struct list *outer = hierarchy->prefetch ? &other : &misses;
    run_level(hierarchy, LEVEL_L2, outer, piece.kinds, counts);

    /* The last level's rows are far away in the real memory. The TLB's passes run while they arrive. */
    fetch_rows(&hierarchy->levels[LEVEL_LLC], outer);
    const struct level *tlb = &hierarchy->levels[LEVEL_DTLB];
    drop_most_recent(tlb, tlb->shift, &lines, &lines);
    run_level(hierarchy, LEVEL_DTLB, &lines, piece.kinds, counts);
    run_level(hierarchy, LEVEL_STLB, &lines, piece.kinds, counts);
    run_level(hierarchy, LEVEL_LLC, outer, piece.kinds, counts);
}
