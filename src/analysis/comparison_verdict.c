#include "analysis/comparison_verdict.h"

#include "base/array.h"
#include "base/metric.h"

#include <math.h>
#include <string.h>

const char *const VERDICT_NAMES[] = {"no difference", "better", "worse"};
const char *const BASIS_NAMES[] = {"paired", "unpaired", "steady", "not judged"};

static const double FALSE_ALARM_CHANCE = 0.05;
static const double LEAST_CHANGE = 0.01;

/* What hardly varies between runs, and how far apart two runs of a small program may be all the same: where
 * its stack and its libraries land decides a few faults. */
static const struct {
    const char *name;
    double slack;
} STEADY[] = {
    {"minor_faults", 16},
    {"page_faults", 16},
    {"instructions", 1e4},
    {"peak_rss_bytes", MIB},
    {"heap_allocations", 16},
    {"heap_frees", 16},
    {"heap_allocated_bytes", 4 * KIB},
    {"heap_peak_bytes", 64 * KIB},
    {"heap_live_bytes", 4 * KIB},
    {"gpu_allocations", 0},
    {"gpu_allocated_bytes", 0},
    {"gpu_peak_bytes", 0},
    {"gpu_unfreed_bytes", 0},
    {"gpu_copies", 0},
    {"gpu_copied_bytes", 0},
    {"gpu_launches", 0},
};
static const double SIMULATED_SLACK = 16;

/* The least difference that single runs can show, or NAN if they can show none. */
static double slack_of(const struct series *series, double step)
{
    if (series->source.kind == SOURCE_SIMULATED)
        return SIMULATED_SLACK * step;
    for (size_t i = 0; i < COUNT_OF(STEADY) && series->source.kind == SOURCE_MEASURED; i++)
        if (!strcmp(series->name, STEADY[i].name))
            return STEADY[i].slack;
    return NAN;
}

/* What one event more adds to a value: 1 to a count, less to a rate of counts, and nothing to speak of
 * otherwise. */
static double step_of(const struct repeats *side, const struct series *series)
{
    const struct metric *metric = metric_find(series->name);
    if (!metric || metric->formula == FORMULA_RECORDED)
        return series->unit == UNIT_COUNT;
    const struct series *over = repeats_find(side, METRICS[metric->b].name);
    double whole = over ? series_summarise(over).mean : 0;
    return whole > 0 ? (metric->formula == FORMULA_PER_THOUSAND ? 1000 : 1) / whole : 0;
}

/* A single run is taken to vary as the other side's runs do, in proportion if it is the larger. */
static struct estimate estimate_of(const struct series *series, const struct series *peer, double step)
{
    struct summary own = series_summarise(series), spread = own.count > 1 ? own : series_summarise(peer);
    double growth = spread.mean > 0 ? fmax(1, own.mean / spread.mean) : 1;
    /* A count that was the same in a few runs may yet differ by one in the next: add the variance of
     * rounding. */
    double variance = spread.variance * growth * growth + step * step / 12;
    return (struct estimate){own.mean, series->may_be_one_run ? variance : variance / own.count,
                             spread.count - 1};
}

static void find_interval(struct judgement *judgement, const struct series *first, const struct series *other,
                          double step, int tests)
{
    struct estimate before = estimate_of(first, other, step), after = estimate_of(other, first, step);
    int runs = (int)arrlen(first->values);
    double covariance = 0, degrees = fmin(before.degrees, after.degrees);
    if (judgement->basis == BASIS_PAIRED)
        covariance = statistics_covariance(first->values, other->values, runs) / runs;
    else if (series_summarise(first).count > 1 && series_summarise(other).count > 1)
        degrees = statistics_welch_degrees(before, after);
    /* Bonferroni's correction holds however the metrics depend on each other. */
    struct interval ratio = statistics_ratio_interval(
        before, after, covariance, statistics_t_critical(FALSE_ALARM_CHANCE / tests, degrees));
    bool never_happened = !before.value && !after.value;
    judgement->low = never_happened ? 0 : ratio.low - 1;
    judgement->high = never_happened ? 0 : ratio.high - 1;
}

struct judgement judge(const struct repeats *first, const struct repeats *other, const char *name, int tests)
{
    const struct series *a = repeats_find(first, name), *b = repeats_find(other, name);
    struct summary before = series_summarise(a), after = series_summarise(b);
    double change = before.mean == after.mean ? 0 : after.mean / before.mean - 1;
    struct judgement judgement = {before.mean, after.mean, change, NAN, NAN};
    double step = step_of(first, a);
    bool differs;
    if (before.count > 1 || after.count > 1) {
        bool paired = first->interleaved && other->interleaved && before.count == first->runs &&
                      after.count == first->runs;
        judgement.basis = paired ? BASIS_PAIRED : BASIS_UNPAIRED;
        find_interval(&judgement, a, b, step, tests);
        judgement.is_beyond_noise = judgement.low > 0 || judgement.high < 0;
        differs = judgement.low > LEAST_CHANGE || judgement.high < -LEAST_CHANGE;
    } else {
        double slack = (slack_of(a, step) + slack_of(b, step)) / 2;
        judgement.basis = isnan(slack) ? BASIS_NONE : BASIS_STEADY;
        judgement.is_beyond_noise = fabs(after.mean - before.mean) > slack;
        differs = fabs(after.mean - before.mean) > slack + LEAST_CHANGE * before.mean;
    }
    const struct metric *metric = metric_find(name);
    if (differs)
        judgement.verdict =
            (change > 0) == (metric && metric->better == BETTER_HIGHER) ? VERDICT_BETTER : VERDICT_WORSE;
    return judgement;
}
