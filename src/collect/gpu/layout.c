/* Where a ledger's blocks lie in the memory that backs them: the score over time, and a map of the worst
 * moment. Only layouts that the program goes on with are measured. One that frees everything passes through
 * holes that never mattered. */
#include "collect/gpu/state.h"

#include "base/array.h"
#include "base/clock.h"
#include "model/block_map.h"
#include "recording/query.h"

#include <sys/param.h>

/* Pools have been seen to grow by this much. Which parts they keep mapped is not told. */
static const int64_t CHUNK_BYTES = 32 * MIB;
/* A longer pause between frees is more than a thread losing its CPU. */
static const int64_t STANDING_NS = 200 * NS_PER_MS;
static const int64_t NOTABLE_RUN_BYTES = 32 * MIB;
/* A measurement costs a visit to each block, and a fixed part. Changes and time pay that off. */
enum { FIXED_VISITS = 512, VISITS_PER_CHANGE = 4, NS_PER_VISIT = 4000, MEASUREMENTS_ON_CREDIT = 4 };
enum { MAP_PIECES = 2048 };

struct reading {
    int64_t time_ns;
    struct fragmentation found;
    double classic_score;
    bool has_pool;
};

struct gpu_layout {
    struct histogram requests;
    bool has_changed, is_freeing;
    int64_t changed_ns, debt_visits;
    int64_t run_bytes, longest_run_bytes[2]; /* of allocations or frees in a row; by is_freeing */
    uint64_t pool_origin; /* chunks are counted from the first pool block that is seen; 0 until then */
    struct reading latest, worst;
    bool is_latest_written, is_worst_written, has_alarmed;
    struct segment *segments;    /* array */
    struct placed_block *blocks; /* array; an owner is a ledger_site */
    struct map_piece *map;       /* array: of the worst moment, like the next */
    struct pin {
        const void *key;
        int64_t blocks, live_bytes, stranded_bytes;
    } * pins; /* hash map */
};

void gpu_layout_free(struct gpu_layout *layout)
{
    if (!layout)
        return;
    arrfree(layout->segments);
    arrfree(layout->blocks);
    arrfree(layout->map);
    hmfree(layout->pins);
    free(layout);
}

static bool is_placed(int64_t kind)
{
    return kind == GPU_KIND_DEVICE || kind == GPU_KIND_PITCHED || kind == GPU_KIND_POOL;
}

static uint64_t end_of(const struct segment *segment)
{
    return segment->address + segment->bytes;
}

/* Takes blocks in order, each with the granule or the chunks that it touches, if any. Chunks join, as a
 * pool's blocks may cross from one to the next. */
static void back_block(struct gpu_layout *layout, const struct placed_block *block, struct segment backing,
                       bool joins)
{
    struct segment *last = arrlen(layout->segments) ? &arrlast(layout->segments) : NULL;
    uint64_t reached = last ? end_of(last) : 0, start = MAX(backing.address, reached);
    uint64_t end = MAX(end_of(&backing), block->address + block->held_bytes);
    if (block > layout->blocks)
        start = MAX(start, block[-1].address + block[-1].held_bytes);
    if (last && (block->address < reached || (joins && backing.address == reached)))
        last->bytes = (int64_t)(MAX(end, reached) - last->address);
    else if (backing.bytes)
        arrput(layout->segments, ((struct segment){start, (int64_t)(end - start)}));
}

/* Units are a power of 2, and one starts at `origin`. */
static struct segment units_under(const struct placed_block *block, uint64_t unit_bytes, uint64_t origin)
{
    uint64_t before = MIN((block->address - origin) & (unit_bytes - 1), block->address);
    return (struct segment){block->address - before,
                            (int64_t)((before + block->held_bytes + unit_bytes - 1) & ~(unit_bytes - 1))};
}

/* Gives whether any is a pool's. */
static bool place_blocks(struct gpu_layout *layout, const struct ledger_block *ranges)
{
    bool has_pool = false;
    arrsetlen(layout->segments, 0);
    arrsetlen(layout->blocks, 0);
    ARRAY_EACH(range, ranges) {
        int64_t kind = range->site->key.kind;
        if (!is_placed(kind))
            continue;
        bool is_pooled = kind == GPU_KIND_POOL, is_packed = range->bytes <= GPU_PACKED_BYTES;
        struct placed_block block = {range->address, range->bytes,
                                     is_pooled || is_packed ? roundup(range->bytes, GPU_PACKING_STEP_BYTES)
                                                            : roundup(range->bytes, GPU_GRANULE_BYTES),
                                     range->site};
        if (range < &arrlast(ranges))
            block.held_bytes = MIN(block.held_bytes, (int64_t)(range[1].address - range->address));
        if (is_pooled && !layout->pool_origin)
            layout->pool_origin = block.address - block.address % GPU_GRANULE_BYTES;
        struct segment backing = is_pooled   ? units_under(&block, CHUNK_BYTES, layout->pool_origin)
                                 : is_packed ? units_under(&block, GPU_GRANULE_BYTES, 0)
                                             : (struct segment){0};
        arrput(layout->blocks, block);
        back_block(layout, &arrlast(layout->blocks), backing, is_pooled);
        has_pool |= is_pooled;
    }
    return has_pool;
}

/* An array of what the blocks and the earlier segments cover: sorted and apart. */
static struct segment *unite(const struct placed_block *blocks, const struct segment *earlier)
{
    struct segment *all = NULL;
    for (ptrdiff_t block = 0, old = 0; block < arrlen(blocks) || old < arrlen(earlier);) {
        bool is_old = block == arrlen(blocks) ||
                      (old < arrlen(earlier) && earlier[old].address < blocks[block].address);
        struct segment next =
            is_old ? earlier[old] : (struct segment){blocks[block].address, blocks[block].held_bytes};
        *(is_old ? &old : &block) += 1;
        if (all && next.address <= end_of(&arrlast(all)))
            arrlast(all).bytes = (int64_t)(MAX(end_of(&next), end_of(&arrlast(all))) - arrlast(all).address);
        else
            arrput(all, next);
    }
    return all;
}

/* After an attach, older blocks may lie wherever no newer one has been seen. So the segments are cut down to
 * what is taken now, or was in the last measurement's. */
static void keep_to_seen(struct gpu_layout *layout, const struct segment *earlier)
{
    AUTO_ARRAY struct segment *seen = unite(layout->blocks, earlier), *backing = TAKE(layout->segments);
    for (ptrdiff_t i = 0, j = 0; i < arrlen(seen) && j < arrlen(backing);) {
        uint64_t start = MAX(seen[i].address, backing[j].address),
                 end = MIN(end_of(&seen[i]), end_of(&backing[j]));
        if (start < end)
            arrput(layout->segments, ((struct segment){start, (int64_t)(end - start)}));
        *(end == end_of(&seen[i]) ? &i : &j) += 1;
    }
}

static bool is_alarming(const struct reading *reading)
{
    return fragmentation_is_alarming(reading->found.score, reading->found.stranded_bytes);
}

/* Among layouts with no score, the largest is the one to show. */
static double badness(const struct fragmentation *found)
{
    return found->score * (double)found->stranded_bytes +
           (double)(found->backed_bytes + found->rounding_bytes);
}

static bool is_worse(const struct reading *reading, const struct reading *than)
{
    if (is_alarming(reading) != is_alarming(than))
        return is_alarming(reading);
    return !than->time_ns || badness(&reading->found) > badness(&than->found);
}

static void keep_worst(struct gpu_layout *layout, const struct arena *arena)
{
    layout->worst = layout->latest;
    layout->is_worst_written = false;
    arrfree(layout->map);
    layout->map = block_map_make(arena, MAP_PIECES);
    hmfree(layout->pins);
    struct pin *pin = NULL;
    ARRAY_EACH(block, layout->blocks) {
        if (!block->stranded_bytes)
            continue;
        if (!pin || pin->key != block->owner) {
            if (hmgeti(layout->pins, block->owner) < 0)
                hmputs(layout->pins, (struct pin){block->owner});
            pin = hmgetp(layout->pins, block->owner);
        }
        pin->blocks++;
        pin->live_bytes += block->bytes;
        pin->stranded_bytes += block->stranded_bytes;
    }
}

static void write_latest(struct gpu_memory *memory)
{
    struct gpu_layout *layout = memory->layout;
    struct recording *recording = memory->account.recording;
    const struct fragmentation *found = &layout->latest.found;
    if (layout->latest.time_ns && !layout->is_latest_written)
        EXECUTE(recording, "INSERT OR REPLACE INTO gpu_layout_levels VALUES (?, ?, ?, ?, ?, ?)",
                AS_INTEGER(recording_interval(recording)), AS_INTEGER(memory->account.row),
                AS_INTEGER(gpu_run_time(memory->program, layout->latest.time_ns)), AS_REAL(found->score),
                AS_INTEGER(found->backed_bytes), AS_INTEGER(found->stranded_bytes));
    layout->is_latest_written = true;
}

static bool is_same_step(const struct gpu_memory *memory, int64_t first_ns, int64_t second_ns)
{
    const struct gpu_program *program = memory->program;
    return gpu_run_time(program, first_ns) / program->gpu->period_ns ==
           gpu_run_time(program, second_ns) / program->gpu->period_ns;
}

/* The timeline gets each step's last reading, and the worst. */
static void measure(struct gpu_memory *memory)
{
    struct gpu_layout *layout = memory->layout;
    AUTO_ARRAY struct segment *earlier = memory->program->is_attached ? TAKE(layout->segments) : NULL;
    struct reading reading = {layout->changed_ns,
                              .has_pool = place_blocks(layout, memory->account.ledger.ranges)};
    if (memory->program->is_attached)
        keep_to_seen(layout, earlier);
    struct arena arena = {layout->segments, layout->blocks, arrlenu(layout->segments),
                          arrlenu(layout->blocks), &layout->requests};
    reading.found = fragmentation_measure(&arena);
    bool is_worst = arena.block_count && is_worse(&reading, &layout->worst);
    if (!is_same_step(memory, reading.time_ns, layout->latest.time_ns) ||
        (!is_worst && layout->latest.time_ns == layout->worst.time_ns))
        write_latest(memory);
    layout->latest = reading;
    layout->has_changed = layout->is_latest_written = false;
    if (is_worst) {
        layout->latest.classic_score = fragmentation_classic_score(arena.blocks, arena.block_count);
        keep_worst(layout, &arena);
    }
}

/* A run that is the interval's longest by a quarter is always measured: there can be only a few. */
static void measure_if_affordable(struct gpu_memory *memory)
{
    struct gpu_layout *layout = memory->layout;
    int64_t *longest_bytes = &layout->longest_run_bytes[layout->is_freeing];
    int64_t visits = arrlen(memory->account.ledger.ranges) + FIXED_VISITS;
    bool is_notable = layout->run_bytes >= MAX(*longest_bytes + *longest_bytes / 4, NOTABLE_RUN_BYTES);
    if (!is_notable && layout->debt_visits > MEASUREMENTS_ON_CREDIT * visits)
        return;
    *longest_bytes = MAX(*longest_bytes, layout->run_bytes);
    layout->debt_visits += visits;
    measure(memory);
}

void gpu_layout_before(struct gpu_memory *memory, enum gpu_layout_change change, int64_t kind, int64_t bytes,
                       int64_t time_ns)
{
    if (!memory->layout && !is_placed(kind))
        return;
    struct gpu_layout *layout = memory->layout = memory->layout ? memory->layout : NEW(layout);
    bool is_free = change == LAYOUT_FREE, turns = is_free != layout->is_freeing;
    int64_t pause_ns = MAX(time_ns - layout->changed_ns, 0);
    layout->debt_visits = MAX(layout->debt_visits - VISITS_PER_CHANGE - pause_ns / NS_PER_VISIT, 0);
    layout->requests.counts[histogram_bucket(bytes)] += !is_free && is_placed(kind);
    bool is_due = turns || change == LAYOUT_REFUSAL ||
                  (is_free ? pause_ns >= STANDING_NS : !is_same_step(memory, time_ns, layout->changed_ns));
    if (layout->has_changed && is_due)
        measure_if_affordable(memory);
    layout->run_bytes = MIN((turns ? 0 : layout->run_bytes) + bytes, INT64_MAX / 4);
    layout->is_freeing = is_free;
    layout->changed_ns += pause_ns;
    layout->has_changed = true;
}

static struct parameter site_row(struct gpu_memory *memory, const void *owner)
{
    return owner ? AS_INTEGER(account_site_row(&memory->account, (struct ledger_site *)owner)) : AS_NULL;
}

static void write_map(struct gpu_memory *memory)
{
    struct gpu_layout *layout = memory->layout;
    struct recording *recording = memory->account.recording;
    struct parameter ledger = AS_INTEGER(memory->account.row);
    EXECUTE(recording, "DELETE FROM gpu_layout_pieces WHERE ledger_id = ?", ledger);
    ARRAY_EACH(piece, layout->map)
        EXECUTE(recording, "INSERT INTO gpu_layout_pieces VALUES (?, ?, ?, ?, ?, ?)", ledger,
                AS_INTEGER(piece->address), AS_INTEGER(piece->bytes), AS_INTEGER(piece->free_bytes),
                AS_INTEGER(piece->blocks), site_row(memory, piece->owner));
}

static void write_worst(struct gpu_memory *memory)
{
    struct gpu_layout *layout = memory->layout;
    struct recording *recording = memory->account.recording;
    const struct reading *worst = &layout->worst;
    const struct fragmentation *found = &worst->found;
    row_id row = EXECUTE(
        recording,
        "INSERT INTO gpu_layouts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        AS_INTEGER(recording_interval(recording)), AS_INTEGER(memory->account.row),
        AS_INTEGER(gpu_run_time(memory->program, worst->time_ns)),
        AS_INTEGER(is_alarming(worst) && !layout->has_alarmed), AS_INTEGER(worst->has_pool),
        AS_INTEGER(found->backed_bytes), AS_INTEGER(found->stranded_bytes), AS_INTEGER(found->holes),
        AS_INTEGER(found->largest_fit_bytes), AS_INTEGER(found->rounding_bytes), AS_REAL(found->score),
        AS_REAL(found->external_points), AS_REAL(found->unusable_points), AS_REAL(found->pattern_points),
        AS_REAL(found->sliver_points), AS_REAL(worst->classic_score));
    for (const struct pin *pin = layout->pins; pin && pin < layout->pins + hmlen(layout->pins); pin++)
        EXECUTE(recording, "INSERT INTO gpu_layout_pins VALUES (?, ?, ?, ?, ?)", AS_INTEGER(row),
                site_row(memory, pin->key), AS_INTEGER(pin->blocks), AS_INTEGER(pin->live_bytes),
                AS_INTEGER(pin->stranded_bytes));
    write_map(memory);
    layout->has_alarmed |= is_alarming(worst);
    layout->is_worst_written = true;
}

void gpu_layout_write(struct gpu_memory *memory, bool has_exited)
{
    struct gpu_layout *layout = memory->layout;
    if (!layout)
        return;
    if (layout->has_changed && memory->program->hears_calls &&
        (has_exited || !layout->is_freeing || clock_now_ns() - layout->changed_ns >= STANDING_NS))
        measure(memory);
    layout->longest_run_bytes[0] = layout->longest_run_bytes[1] = 0;
    write_latest(memory);
    if (layout->worst.time_ns && !layout->is_worst_written)
        write_worst(memory);
}
