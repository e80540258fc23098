/* An arena's segments as a list of blocks and holes that is short enough to keep and to draw. */
#pragma once

#include "model/fragmentation.h"

/* A block, a hole, or several neighbours. Its bytes leave out what lies between segments. */
struct map_piece {
    uint64_t address;
    int64_t bytes, free_bytes, blocks;
    const void *owner; /* of its largest block, or NULL */
};

/* An array by address, of at most `most` pieces, at least 2. They are joined only if there are more. */
struct map_piece *block_map_make(const struct arena *arena, size_t most);
