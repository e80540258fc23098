#include "analysis/census.h"

#include "analysis/carried_memory.h"
#include "analysis/period.h"
#include "base/array.h"

#include <sys/param.h>

/* A step lists so many processes by each of a few counters. */
enum { LEADERS = 8 };

struct census_owner {
    int64_t key, value; /* a thread and its process, or 0 */
};

static int64_t find_owner(struct census *census, struct recording *recording, int64_t thread)
{
    ptrdiff_t place = hmgeti(census->owners, thread);
    if (place >= 0)
        return census->owners[place].value;
    int64_t process = EXECUTE(recording, "SELECT process_id FROM threads WHERE id = ?", AS_INTEGER(thread));
    hmput(census->owners, thread, process);
    return process;
}

/* `total` may be NULL. */
static void add_counts(struct census *census, const struct analysis *piece, struct sums *processes,
                       struct sum *total)
{
    AUTO(query)
    query = QUERY(piece->recording,
                  "SELECT thread_id, counter_id, value, enabled_ns, running_ns FROM thread_counts "
                  "WHERE interval_id BETWEEN ? AND ?",
                  PERIOD(piece));
    struct sum *own = NULL;
    for (int64_t before = 0; query_next(query);) {
        int64_t thread = query_integer(query, 0);
        ptrdiff_t index = counters_find(census->counters, query_integer(query, 1));
        if (index < 0)
            continue;
        if (!own || thread != before)
            own = sums_at(processes, find_owner(census, piece->recording, before = thread));
        struct sum more = {query_integer(query, 2), query_integer(query, 3), query_integer(query, 4), true};
        sum_add(own, index, more);
        if (total)
            sum_add(total, index, more);
    }
}

static void add_piece(struct census *census, const struct analysis *piece, struct sums *processes,
                      struct sum *total)
{
    add_counts(census, piece, processes, total);
    AUTO(query)
    query = QUERY(piece->recording,
                  "SELECT process_id, peak_bytes FROM memory WHERE interval_id BETWEEN ? AND ? "
                  "AND peak_bytes IS NOT NULL",
                  PERIOD(piece));
    while (query_next(query)) {
        struct sum peak = {query_integer(query, 1), .seen = true};
        sum_add(sums_at(processes, query_integer(query, 0)), METRIC_PEAK_RSS_BYTES, peak);
        if (total)
            sum_add(total, METRIC_PEAK_RSS_BYTES, peak);
    }
}

struct sums *census_sum_part(struct census *census, const struct analysis *part)
{
    struct sums *processes = sums_create(census->counters);
    add_piece(census, part, processes, NULL);
    return processes;
}

static int by_falling_value(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a < b) - (a > b);
}

/* What a process must exceed of a counter to be among the first. */
static int64_t find_cut(const struct sums *sums, int metric)
{
    AUTO_ARRAY int64_t *values = NULL;
    for (ptrdiff_t i = 0; i < hmlen(sums->by_key); i++)
        arrput(values, sums->by_key[i].value[metric].value);
    if (arrlen(values) <= LEADERS)
        return 0;
    qsort(values, arrlenu(values), sizeof *values, by_falling_value);
    return values[LEADERS];
}

static void keep_leaders(const struct sums *all, struct sums *kept)
{
    static const int ranked[] = {METRIC_CPU_NS, METRIC_MINOR_FAULTS, METRIC_MAJOR_FAULTS};
    AUTO(sums) others = sums_create(all->counters);
    bool is_crowd = hmlen(all->by_key) > LEADERS * (int)COUNT_OF(ranked);
    int64_t cuts[COUNT_OF(ranked)] = {0};
    for (size_t rank = 0; is_crowd && rank < COUNT_OF(ranked); rank++)
        cuts[rank] = find_cut(all, ranked[rank]);
    for (ptrdiff_t i = 0; i < hmlen(all->by_key); i++) {
        const struct sum *own = all->by_key[i].value;
        bool leads = !is_crowd;
        for (size_t rank = 0; rank < COUNT_OF(ranked); rank++)
            leads |= own[ranked[rank]].value > cuts[rank];
        sums_merge(leads ? kept : others, leads ? all->by_key[i].key : CENSUS_OTHERS, own);
    }
    sums_merge(kept, CENSUS_OTHERS, sums_at(others, CENSUS_OTHERS));
}

static struct census_slice *slice_up(const struct counters *counters, struct analysis *split)
{
    AUTO_ARRAY struct analysis *periods = split;
    struct census_slice *slices = NULL;
    ARRAY_EACH(period, periods)
        arrput(slices, ((struct census_slice){*period, sums_create(counters)}));
    return slices;
}

/* The last slice reaches to the period's end, so that no row is left out. */
static int64_t last_of(const struct census_slice *slices, ptrdiff_t index, const struct analysis *analysis)
{
    return index + 1 < arrlen(slices) ? slices[index].period.last_interval : analysis->last_interval;
}

/* In pieces that each lie within one part and one step. */
static void read_period(struct census *census, const struct analysis *analysis)
{
    struct analysis piece = *analysis;
    AUTO(sums) of_step = census->steps ? sums_create(census->counters) : NULL;
    for (ptrdiff_t part = 0, step = 0;; piece.first_interval = piece.last_interval + 1) {
        int64_t part_last = last_of(census->parts, part, analysis);
        int64_t step_last = last_of(census->steps, step, analysis);
        piece.last_interval = MIN(part_last, step_last);
        add_piece(census, &piece, of_step ?: census->processes,
                  census->parts ? sums_at(census->parts[part].sums, 0) : NULL);
        part += piece.last_interval == part_last;
        if (of_step && piece.last_interval == step_last) {
            for (ptrdiff_t i = 0; i < hmlen(of_step->by_key); i++)
                sums_merge(census->processes, of_step->by_key[i].key, of_step->by_key[i].value);
            keep_leaders(of_step, census->steps[step++].sums);
            sums_free(of_step);
            of_step = sums_create(census->counters);
        }
        if (piece.last_interval >= analysis->last_interval)
            return;
    }
}

struct census *census_of(struct analysis *analysis)
{
    if (analysis->census)
        return analysis->census;
    struct census *census = analysis->census = NEW(census);
    const struct counters *counters = census->counters = counters_read_for(analysis);
    census->total = sums_create(counters);
    census->processes = sums_create(counters);
    census->parts = slice_up(counters, analysis_split(analysis));
    if (analysis_is_coarse(analysis) && analysis_wants(analysis, "intervals"))
        census->steps = slice_up(counters, analysis_split_into(analysis, COARSE_STEPS));
    sums_add_living(census->processes, analysis, TASK_IDS("processes"));
    read_period(census, analysis);
    ARRAY_EACH(memory, analysis->carried)
        sums_add_peak(census->processes, memory->process_id, memory->peak_bytes);
    for (ptrdiff_t i = 0; i < hmlen(census->processes->by_key); i++)
        sums_merge(census->total, 0, census->processes->by_key[i].value);
    return census;
}

static void free_slices(struct census_slice *slices)
{
    ARRAY_EACH(slice, slices)
        sums_free(slice->sums);
    arrfree(slices);
}

void census_free(struct census *census)
{
    if (!census)
        return;
    free_slices(census->parts);
    free_slices(census->steps);
    sums_free(census->total);
    sums_free(census->processes);
    counters_free(census->counters);
    hmfree(census->owners);
    free(census);
}
