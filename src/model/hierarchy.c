#include "model/hierarchy_state.h"

#include <stdlib.h>
#include <string.h>

enum { HOST_LINE_BYTES = 64 };

struct kernel {
    const char *name;
    run_piece *run;
};

static struct kernel fastest_kernel(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        return (struct kernel){"avx2", run_piece_avx2};
#elif defined(__aarch64__)
    return (struct kernel){"neon", run_piece_neon};
#endif
    return (struct kernel){"scalar", run_piece_scalar};
}

const char *hierarchy_fastest_kernel(void)
{
    return fastest_kernel().name;
}

static void level_init(struct level *level, const struct level_shape *shape, unsigned line_shift)
{
    level->ways = shape->ways;
    level->sets = shape->entries / shape->ways;
    level->set_reciprocal = UINT64_MAX / level->sets + 1;
    level->shift = __builtin_ctz(shape->unit_bytes) - line_shift;
    /* calloc leaves a large level's pages untouched, so a short process pays only for the sets it uses. */
    level->allocation =
        xcalloc((size_t)level->sets * row_length(level->ways) * sizeof *level->rows + HOST_LINE_BYTES, 1);
    level->rows = (uint32_t *)((char *)level->allocation + -(uintptr_t)level->allocation % HOST_LINE_BYTES);
}

static void level_add_filter(struct level *level)
{
    uint32_t classes = level->sets & -level->sets;
    level->recent_mask = classes - 1;
    level->recent = xcalloc(classes, sizeof *level->recent);
    memset(level->recent, 0xff, classes * sizeof *level->recent); /* no program uses this line */
}

struct hierarchy *hierarchy_new(const struct hierarchy_shape *shape)
{
    struct hierarchy *hierarchy = NEW(hierarchy);
    hierarchy->line_shift = __builtin_ctz(shape->levels[LEVEL_L1D].unit_bytes);
    for (int id = 0; id < LEVEL_COUNT; id++)
        if (shape->levels[id].entries)
            level_init(&hierarchy->levels[id], &shape->levels[id], hierarchy->line_shift);
    level_add_filter(&hierarchy->levels[LEVEL_L1D]);
    level_add_filter(&hierarchy->levels[LEVEL_DTLB]);
    hierarchy->prefetch = shape->prefetch;
    hierarchy->run = shape->kernel == KERNEL_SCALAR ? run_piece_scalar : fastest_kernel().run;
    return hierarchy;
}

void hierarchy_free(struct hierarchy *hierarchy)
{
    if (!hierarchy)
        return;
    for (int id = 0; id < LEVEL_COUNT; id++) {
        free(hierarchy->levels[id].allocation);
        free(hierarchy->levels[id].recent);
    }
    free(hierarchy);
}

void hierarchy_run(struct hierarchy *hierarchy, struct access_batch batch, struct load_counts *counts)
{
    for (size_t done = 0; done < batch.count; done += PIECE_ACCESSES) {
        size_t left = batch.count - done;
        struct access_batch piece = {batch.addresses + done, batch.kinds + done,
                                     left < PIECE_ACCESSES ? left : PIECE_ACCESSES};
        /* The trace is still in the cache of the core that wrote it: ask for the next piece early. */
        for (size_t i = piece.count; i < left && i < 2 * piece.count;
             i += HOST_LINE_BYTES / sizeof *piece.addresses)
            __builtin_prefetch(piece.addresses + i, 0, 2);
        hierarchy->run(hierarchy, piece, counts);
    }
}
