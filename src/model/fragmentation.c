#include "model/fragmentation.h"

#include "base/units.h"

#include <math.h>
#include <sys/param.h>

static const int64_t SMALL_BLOCK_BYTES = 4 * MIB, ALARM_BYTES = 64 * MIB;

struct sizes {
    double count, small, sum, squares;
};

static void add_size(struct sizes *sizes, int64_t bytes)
{
    sizes->count++;
    sizes->small += bytes <= SMALL_BLOCK_BYTES;
    sizes->sum += (double)bytes;
    sizes->squares += (double)bytes * (double)bytes;
}

/* From 0 to 1: the share of small blocks, and the sizes' coefficient of variation. */
static double pattern_of(const struct sizes *sizes)
{
    if (!sizes->sum)
        return 0;
    double variation = sqrt(fmax(sizes->squares * sizes->count / (sizes->sum * sizes->sum) - 1, 0));
    return 0.6 * sizes->small / sizes->count + 0.4 * fmin(variation, 1);
}

void arena_walk(const struct arena *arena, arena_visitor *visit, void *data)
{
    size_t next = 0;
    for (size_t i = 0; i < arena->segment_count; i++) {
        uint64_t reached = arena->segments[i].address, end = reached + arena->segments[i].bytes;
        struct arena_part part = {0};
        for (; next < arena->block_count && arena->blocks[next].address < end; next++) {
            struct placed_block *block = &arena->blocks[next];
            if (block->address < reached)
                continue;
            if (block->address > reached)
                visit(data, &(struct arena_part){reached, (int64_t)(block->address - reached), NULL,
                                                 part.block, block});
            part = (struct arena_part){block->address, block->held_bytes, block};
            visit(data, &part);
            reached = block->address + block->held_bytes;
        }
        if (end > reached)
            visit(data, &(struct arena_part){reached, (int64_t)(end - reached), NULL, part.block});
    }
}

struct survey {
    struct sizes blocks, holes;
    int64_t largest_hole_bytes, largest_idle_bytes, idle_bytes;
    double free_bytes[HISTOGRAM_BUCKETS]; /* by the size of the hole */
};

static void survey_part(void *data, const struct arena_part *part)
{
    struct survey *survey = data;
    int64_t bytes = part->bytes;
    if (part->block) {
        add_size(&survey->blocks, part->block->bytes);
        return;
    }
    survey->free_bytes[histogram_bucket(bytes)] += (double)bytes;
    if (!part->before && !part->after) {
        survey->idle_bytes += bytes;
        survey->largest_idle_bytes = MAX(survey->largest_idle_bytes, bytes);
        return;
    }
    add_size(&survey->holes, bytes);
    survey->largest_hole_bytes = MAX(survey->largest_hole_bytes, bytes);
    (part->before ? part->before : part->after)->stranded_bytes += bytes / 2;
    (part->after ? part->after : part->before)->stranded_bytes += bytes - bytes / 2;
}

/* A hole in a request's own bucket, and so within 3% of it, is taken to fit. */
static double unusable_share(const struct survey *survey, const struct histogram *requests)
{
    double count = 0, too_small_bytes = 0, sum = 0;
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        count += (double)requests->counts[bucket];
        sum += (double)requests->counts[bucket] * too_small_bytes;
        too_small_bytes += survey->free_bytes[bucket];
    }
    return sum ? sum / (count * too_small_bytes) : 0;
}

struct fragmentation fragmentation_measure(const struct arena *arena)
{
    struct fragmentation found = {0};
    struct survey survey = {0};
    for (size_t i = 0; i < arena->block_count; i++) {
        arena->blocks[i].stranded_bytes = 0;
        found.rounding_bytes += arena->blocks[i].held_bytes - arena->blocks[i].bytes;
    }
    for (size_t i = 0; i < arena->segment_count; i++)
        found.backed_bytes += arena->segments[i].bytes;
    arena_walk(arena, survey_part, &survey);
    found.stranded_bytes = (int64_t)survey.holes.sum;
    found.holes = (int64_t)survey.holes.count;
    found.largest_fit_bytes = MAX(survey.largest_hole_bytes, survey.largest_idle_bytes);
    if (found.holes < 2)
        return found;
    /* Even a packed allocator has one hole: the one from which it serves. */
    double lost = (double)(found.stranded_bytes - survey.largest_hole_bytes) /
                  (double)(found.backed_bytes - survey.idle_bytes);
    double weight = fmin(4 * lost, 1);
    found.external_points = 50 * fmin(2 * lost, 1);
    found.unusable_points = 15 * weight * unusable_share(&survey, arena->requests);
    found.pattern_points = 10 * weight * pattern_of(&survey.blocks);
    found.sliver_points = 25 * weight * (1 - sqrt(survey.holes.squares) / survey.holes.sum);
    found.score = found.external_points + found.unusable_points + found.pattern_points + found.sliver_points;
    return found;
}

/* After the block, or 0 for one that GPUSnoop overlooks. */
static int64_t classic_gap(const struct placed_block *block)
{
    int64_t bytes = (int64_t)(block[1].address - block->address) - block->bytes;
    return bytes > 1024 ? bytes : 0;
}

double fragmentation_classic_score(const struct placed_block *blocks, size_t count)
{
    static const double PAGE_BYTES = 4096;
    struct sizes sizes = {0}, gaps = {0};
    for (size_t i = 0; i < count; i++) {
        add_size(&sizes, blocks[i].bytes);
        if (i + 1 < count && classic_gap(&blocks[i]))
            add_size(&gaps, classic_gap(&blocks[i]));
    }
    if (!gaps.count)
        return 10 * pattern_of(&sizes);
    double target_bytes = fmax(2 * exp2(ceil(log2(sizes.sum / sizes.count))), PAGE_BYTES);
    double ideal = floor(ceil(gaps.sum / PAGE_BYTES) / (target_bytes / PAGE_BYTES));
    double fitting = 0, large_bytes = 0, large_from = 2 * gaps.sum / gaps.count;
    for (size_t i = 0; i + 1 < count; i++) {
        double gap = (double)classic_gap(&blocks[i]);
        fitting += gap >= target_bytes ? floor(gap / target_bytes) : 0;
        large_bytes += gap > large_from ? gap : 0;
    }
    double span = (double)(blocks[count - 1].address - blocks->address + blocks[count - 1].bytes);
    double unusable = ideal ? pow(1 - fmin(fitting / ideal, 1), 0.25) : 1;
    return 50 * fmin(2 * gaps.sum / span, 1) + 15 * unusable / 10 + 10 * pattern_of(&sizes) +
           25 * large_bytes / gaps.sum;
}

const char *fragmentation_risk(double score)
{
    static const char *const NAMES[] = {"minimal", "low", "medium", "high", "critical"};
    return NAMES[(score >= 30) + (score >= 50) + (score >= 70) + (score >= 80)];
}

bool fragmentation_is_alarming(double score, int64_t stranded_bytes)
{
    return score >= 50 && stranded_bytes >= ALARM_BYTES;
}
