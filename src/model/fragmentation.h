/* Holes inside backed memory: what an allocator holds and the program does not use. Whatever lies between
 * segments is only address space, and counts for nothing. */
#pragma once

#include "model/histogram.h"

#include <stdbool.h>

struct segment {
    uint64_t address;
    int64_t bytes;
};

/* It lies inside one segment, or outside all: then it has memory of its own, and only its rounding counts. */
struct placed_block {
    uint64_t address;
    int64_t bytes;          /* as requested */
    int64_t held_bytes;     /* as rounded up, without reaching the next block or leaving the segment */
    const void *owner;      /* the caller's */
    int64_t stranded_bytes; /* set by fragmentation_measure: its part of the holes on either side */
};

/* Both lists are sorted by address, and free of overlaps. */
struct arena {
    const struct segment *segments;
    struct placed_block *blocks;
    size_t segment_count, block_count;
    const struct histogram *requests; /* the sizes that the program has asked for */
};

/* A block, or else a hole with the blocks beside it in its segment, if any. */
struct arena_part {
    uint64_t address;
    int64_t bytes;
    struct placed_block *block, *before, *after;
};

typedef void arena_visitor(void *data, const struct arena_part *part);
/* Visits all that is inside the segments, by address. */
void arena_walk(const struct arena *arena, arena_visitor *visit, void *data);

struct fragmentation {
    int64_t backed_bytes;
    int64_t stranded_bytes, holes; /* free, in segments that a live block keeps from being released */
    int64_t largest_fit_bytes;     /* an empty segment counts too */
    int64_t rounding_bytes;
    /* Of at most 50, 15, 10 and 25 points. The last three count in full once a quarter of the memory is lost,
     * and in proportion below that: the shape of a few crumbs does not matter. */
    double external_points; /* the holes' share of the pinned segments, less the largest; a half is full */
    double
        unusable_points;   /* the share of free bytes in holes too small for a request, averaged over those */
    double pattern_points; /* small blocks, and blocks of unequal sizes */
    double sliver_points;  /* 1 - sqrt(sum of squares) / sum, over the holes: 0 for one, 0.9 for 100 alike */
    double score;          /* their sum */
};

struct fragmentation fragmentation_measure(const struct arena *arena);

/* GPUSnoop's number, from 0 to 86.5. It takes the gaps between addresses for lost memory. */
double fragmentation_classic_score(const struct placed_block *blocks, size_t count);

/* "minimal", and from 30, 50, 70 and 80 "low", "medium", "high" and "critical". */
const char *fragmentation_risk(double score);
/* From a score of 50, with at least 64 MiB stranded. */
bool fragmentation_is_alarming(double score, int64_t stranded_bytes);
