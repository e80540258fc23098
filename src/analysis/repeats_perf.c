/* The output of `perf stat` as repeats. */
#include "analysis/repeats.h"

#include "base/array.h"
#include "base/metric.h"
#include "recording/perf_import.h"

#include <math.h>
#include <string.h>

static struct series *add_count(struct repeats *repeats, const struct perf_count *count)
{
    const struct metric *metric = metric_find(count->name);
    bool is_wall_time = !strcmp(count->name, WALL_TIME);
    AUTO_FREE char *words = xstrdup(is_wall_time ? "wall time" : count->name);
    for (char *gap = words; (gap = strchr(gap, '_'));)
        *gap = ' ';
    struct column column = {count->name, metric ? metric->label : words, count->unit};
    struct source source = {count->counted_share < 1 ? SOURCE_SCALED : SOURCE_MEASURED,
                            is_wall_time ? NULL : count->event, .counted_share = count->counted_share};
    if (isnan(count->value))
        source = (struct source){.event = count->event, .reason = count->missing};
    return repeats_set(repeats, column, source, count->value);
}

static void add_rates(struct repeats *repeats)
{
    for (const struct metric *metric = METRICS; metric < METRICS + METRIC_COUNT; metric++) {
        const struct series *a = repeats_find(repeats, METRICS[metric->a].name);
        const struct series *b = repeats_find(repeats, METRICS[metric->b].name);
        enum formula formula = metric->formula;
        if (!a || !b ||
            (formula != FORMULA_RATIO && formula != FORMULA_MISS_RATE && formula != FORMULA_PER_THOUSAND))
            continue;
        double ratio = arrlast(a->values) / arrlast(b->values);
        if (!isfinite(ratio) || (formula == FORMULA_MISS_RATE && ratio > 1))
            continue;
        const struct source *weaker = a->source.kind == SOURCE_SCALED ? &a->source : &b->source;
        repeats_set(repeats, (struct column){metric->name, metric->label, metric->unit},
                    (struct source){weaker->kind, .counted_share = weaker->counted_share},
                    formula == FORMULA_PER_THOUSAND ? 1000 * ratio : ratio);
    }
}

bool repeats_read_perf(struct repeats *repeats, const char *name, const char *text)
{
    AUTO(perf_output) output = perf_import(name, text);
    if (!output)
        return false;
    repeats->tool = "perf";
    bool alone = arrlen(output->runs) == 1 && !repeats->runs;
    ARRAY_EACH(run, output->runs) {
        repeats_begin_run(repeats);
        ARRAY_EACH(count, run->counts) {
            struct series *series = add_count(repeats, count);
            if (!alone || run->repeats < 2 || isnan(count->value))
                continue;
            double variance = pow(count->relative_error * count->value, 2) * run->repeats;
            series->given = (struct summary){run->repeats, count->value, variance, NAN, NAN};
            /* perf 6.1 prints the last run's counts, beside the true mean of the elapsed time. */
            series->may_be_one_run = !count->is_elapsed;
        }
        add_rates(repeats);
        if (alone && run->hides_repeats)
            report_add_note(
                repeats->facts,
                "%s is from perf stat -r, but -x and -j do not say how many runs that was, so it "
                "counts as one. For intervals, keep perf's plain output, or --append single runs.",
                name);
    }
    return true;
}
