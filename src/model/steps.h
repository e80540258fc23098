/* The three steps that a kernel may vectorise, in plain C. */
#pragma once

#include "model/hierarchy_state.h"

/* A kernel defines KERNEL_TARGET as the attributes for its instruction set. */
#define KERNEL_FUNCTION static __attribute__((noinline)) KERNEL_TARGET
#define KERNEL_INLINE static inline __attribute__((always_inline)) KERNEL_TARGET

enum {
    /* Each access may span two lines, and each of them may set off the prefetcher. */
    LIST_CAPACITY = 2 * PIECE_ACCESSES * (1 + PREFETCH_MAX_LINES),
    NO_ACCESS = PIECE_ACCESSES,
    /* Valgrind places a program below 2^37, so that a line's number has 32 bits. What the program itself
     * maps higher up is folded down, and keeps its low 26 bits. */
    ADDRESS_BITS = 37,
    FOLDED_TO_BIT = 26,
};

/* Uses of lines or pages, in order. A vector may reach a group beyond either end. */
struct list {
    _Alignas(32) uint32_t margin[GROUP];
    uint32_t units[LIST_CAPACITY + GROUP];
    uint32_t accesses[LIST_CAPACITY + GROUP]; /* each one's index in the piece, or NO_ACCESS for a prefetch */
    size_t count;
};

/* Lists the line of the first byte and the line of the last, for each access from `start` on. */
static inline void list_lines_plain(struct list *list, struct access_batch piece, size_t start,
                                    unsigned line_shift)
{
    for (size_t i = start; i < piece.count; i++) {
        uint64_t address = piece.addresses[i];
        address ^= address >> ADDRESS_BITS << FOLDED_TO_BIT;
        list->units[2 * i] = address >> line_shift;
        list->units[2 * i + 1] = (address + piece.kinds[i] % ACCESS_MAX_BYTES) >> line_shift;
        list->accesses[2 * i] = list->accesses[2 * i + 1] = i;
    }
    list->count = 2 * piece.count;
}

/* Keeps each entry whose unit differs from the value at its place in `others`. That may be the list's own
 * units, from one before the first. */
static inline void keep_different_plain(struct list *list, const uint32_t *others)
{
    size_t kept = 0, count = list->count;
    uint32_t other = others[0];
    for (size_t i = 0; i < count; i++) {
        uint32_t unit = list->units[i];
        bool differs = unit != other;
        other = others[i + 1];
        list->units[kept] = unit;
        list->accesses[kept] = list->accesses[i];
        kept += differs;
    }
    list->count = kept;
}

/* Moves `tag` to the front of the row, where a new one pushes out the last. True if it was there. */
static inline bool row_touch_plain(uint32_t *row, unsigned ways, uint32_t tag)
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
