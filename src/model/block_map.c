#include "model/block_map.h"

#include "base/array.h"

struct drawing {
    struct map_piece *pieces;
    int64_t least_bytes, largest_block_bytes; /* the second in the last piece */
    size_t parts;
    int64_t bytes;
};

static void count_part(void *data, const struct arena_part *part)
{
    struct drawing *drawing = data;
    drawing->parts++;
    drawing->bytes += part->bytes;
}

static void draw_part(void *data, const struct arena_part *part)
{
    struct drawing *drawing = data;
    const struct placed_block *block = part->block;
    int64_t bytes = part->bytes;
    if (!drawing->pieces || arrlast(drawing->pieces).bytes >= drawing->least_bytes ||
        bytes >= drawing->least_bytes) {
        arrput(drawing->pieces, (struct map_piece){part->address});
        drawing->largest_block_bytes = 0;
    }
    struct map_piece *piece = &arrlast(drawing->pieces);
    piece->bytes += bytes;
    piece->free_bytes += block ? 0 : bytes;
    piece->blocks += !!block;
    if (block && bytes > drawing->largest_block_bytes) {
        drawing->largest_block_bytes = bytes;
        piece->owner = block->owner;
    }
}

struct map_piece *block_map_make(const struct arena *arena, size_t most)
{
    struct drawing drawing = {0};
    arena_walk(arena, count_part, &drawing);
    /* Of two neighbours, one then has at least this much. */
    drawing.least_bytes = drawing.parts > most ? drawing.bytes / (int64_t)(most / 2) + 1 : 0;
    arena_walk(arena, draw_part, &drawing);
    return drawing.pieces;
}
