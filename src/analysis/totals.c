/* The totals of every metric, each with its source. */
#include "analysis/metrics.h"

#include "base/text.h"

#include <stdlib.h>

/* Text shows a derived metric as a remark on the line of a count. */
static struct column total_column(const struct counters *counters, int index)
{
    struct column column = metrics_column(counters, index);
    column.rank = index < METRIC_RECORDED_COUNT && !counters->all[index].id ? RANK_NEVER : RANK_ALWAYS;
    if (index < METRIC_RECORDED_COUNT || index >= METRIC_COUNT)
        return column;
    static const char *const remarks[] = {
        [FORMULA_RATIO] = "per cycle",   [FORMULA_MISS_RATE] = "miss",        [FORMULA_HIT_RATE] = "hit",
        [FORMULA_PER_THOUSAND] = "MPKI", [FORMULA_PER_ELAPSED] = "CPUs used", [FORMULA_PER_SECOND] = "",
    };
    const struct metric *metric = &METRICS[index];
    column.beside = METRICS[metric->formula == FORMULA_HIT_RATE ? metric->b : metric->a].name;
    column.remark = remarks[metric->formula];
    return column;
}

static void flag_contradiction(struct report *report, const struct metric *rate)
{
    AUTO_FREE char *text = xasprintf(
        "There are more %s than %s, so no rate is given. The two events do not count the same accesses on "
        "this CPU, or they were multiplexed and saw different parts of the run.",
        METRICS[rate->a].label, METRICS[rate->b].label);
    report_add_finding(report, "more-misses-than-loads", SEVERITY_INFO, text,
                       "compare runs by misses per thousand instructions (MPKI).");
}

bool view_totals(struct analysis *analysis)
{
    struct report *report = analysis->report;
    static const struct chart charts[] = {{CHART_BARS, "Miss rates", MISS_RATE_COLUMNS}, {0}};
    report->totals->charts = charts;
    AUTO(counters) counters = counters_read(analysis->recording);
    AUTO(sums) sums = sums_create(counters);
    sums_add_counts(sums, analysis,
                    "SELECT 0, counter_id, value, enabled_ns, running_ns FROM thread_counts "
                    "WHERE interval_id BETWEEN ? AND ?");
    sums_add_peaks(sums, analysis, "SELECT 0, max(peak_bytes) FROM memory WHERE interval_id BETWEEN ? AND ?");
    for (int i = 0; i < metrics_count(counters); i++) {
        struct reading reading =
            metrics_read(counters, sums_at(sums, 0), analysis->end_ns - analysis->start_ns, i);
        struct column column = total_column(counters, i);
        table_add_field(report->totals, column, reading.cell);
        report_set_source(report, column.name, reading.source);
        if (reading.contradictory && METRICS[i].formula == FORMULA_MISS_RATE)
            flag_contradiction(report, &METRICS[i]);
    }
    return true;
}
