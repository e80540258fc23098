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

/* Uses of L1D lines, in order. A vector may reach a group beyond either end. */
struct list {
    _Alignas(32) uint32_t margin[GROUP];
    uint32_t lines[LIST_CAPACITY + GROUP];
    uint32_t accesses[LIST_CAPACITY + GROUP]; /* each one's index in the piece, or NO_ACCESS for a prefetch */
    size_t count;
};

static inline void append(struct list *list, uint32_t line, uint32_t access)
{
    list->lines[list->count] = line;
    list->accesses[list->count++] = access;
}

/* Appends the line of each access from `start` on, and its second line if it has one. A kernel may also
 * repeat an entry. */
static inline void list_lines_plain(struct list *list, struct access_batch piece, size_t start,
                                    unsigned line_shift)
{
    for (size_t i = start; i < piece.count; i++) {
        uint64_t address = piece.addresses[i];
        address ^= address >> ADDRESS_BITS << FOLDED_TO_BIT;
        uint32_t first = address >> line_shift,
                 last = (address + piece.kinds[i] % ACCESS_MAX_BYTES) >> line_shift;
        append(list, first, i);
        if (last != first)
            append(list, last, i);
    }
}

/* Copies each entry whose line differs from the value at its place in `others`, above the low `shift` bits.
 * `to` may be `from`, and `others` may be its lines, from one before the first. */
static inline void keep_different_plain(struct list *to, const struct list *from, const uint32_t *others,
                                        unsigned shift)
{
    size_t kept = 0, count = from->count;
    uint32_t other = count ? others[0] : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t line = from->lines[i];
        bool differs = (line ^ other) >> shift;
        other = i + 1 < count ? others[i + 1] : 0;
        to->lines[kept] = line;
        to->accesses[kept] = from->accesses[i];
        kept += differs;
    }
    to->count = kept;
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
