/* Every sentence here is chosen by the numbers, so that none claims what this machine did not show. */
#include "analysis/demo.h"

#include "base/metric.h"
#include "base/text.h"

#include <math.h>

enum level { LEVEL_L1D, LEVEL_LLC, LEVEL_TLB, LEVEL_COUNT };

static const struct {
    enum metric_id misses;
    struct column per_access;
} LEVELS[LEVEL_COUNT] = {
    {METRIC_L1D_LOAD_MISSES, {"l1d_misses_per_access", "first-level misses", UNIT_SHARE, RANK_ALWAYS}},
    {METRIC_LLC_LOAD_MISSES, {"llc_misses_per_access", "last-level misses", UNIT_SHARE, RANK_ALWAYS}},
    {METRIC_DTLB_LOAD_MISSES, {"dtlb_misses_per_access", "TLB misses", UNIT_SHARE, RANK_ALWAYS}},
};

/* Times within this factor of each other are called alike. */
static const double NOTICEABLE = 1.2;
/* A level that misses for fewer of the accesses than this is not what the walk waits for. */
static const double FEW_MISSES = 0.05;

static struct cell total(const struct report *counts, enum level level)
{
    return counts ? table_get(counts->totals, 0, METRICS[LEVELS[level].misses].name) : cell_null();
}

/* Those of the walk alone. No two processes start quite alike, so the difference can fall below zero. */
static struct cell misses(const struct demo *demo, enum demo_order order, enum level level)
{
    struct cell all = total(demo->walks[order].counts, level), before = total(demo->preparation, level);
    if (all.type == CELL_NULL || before.type == CELL_NULL)
        return cell_null();
    return cell_integer(llround(fmax(0, cell_number(all) - cell_number(before))));
}

/* NaN if it is unknown, which makes every comparison false. */
static double miss_share(const struct demo *demo, enum demo_order order, enum level level)
{
    struct cell count = misses(demo, order, level);
    return count.type == CELL_NULL ? NAN : cell_number(count) / (double)demo->accesses;
}

static double slowdown(const struct demo *demo, enum demo_order order)
{
    return demo->walks[order].access_ns / demo->walks[DEMO_SEQUENTIAL].access_ns;
}

static struct quantity_text percent(double share)
{
    return format_quantity(share, UNIT_SHARE);
}

static struct source level_source(const struct demo *demo, enum level level)
{
    const struct report *counts = demo->walks[DEMO_RANDOM].counts;
    const struct source *source =
        counts ? report_find_source(counts, METRICS[LEVELS[level].misses].name) : NULL;
    return source ? *source
                  : (struct source){SOURCE_UNAVAILABLE, .reason = demo->no_pmu, .remedy = demo->no_simulator};
}

static void add_column(struct report *report, struct table *table, struct column column, struct source source)
{
    AUTO_FREE char *name = xasprintf("%s.%s", table->name, column.name);
    table_add_column(table, column);
    report_set_source(report, name, source);
}

static void add_table(struct report *report, const struct demo *demo)
{
    const char *title = demo->no_simulator ? "Time per read"
                        : demo->no_pmu
                            ? "Time per read (measured), and the share of reads that miss (simulated)"
                            : "Time per read, and the share of reads that miss (both measured)";
    struct table *table = report_add_table(report, "patterns", title);
    static const struct chart charts[] = {
        {CHART_BARS, "Time per read", "access_ns", "pattern"},
        {CHART_BARS, "Reads that miss", "l1d_misses_per_access llc_misses_per_access dtlb_misses_per_access",
         "pattern"},
        {0}};
    table->charts = charts;
    const struct source timed = {SOURCE_MEASURED};
    table_add_column(table, (struct column){"pattern", "order", UNIT_NONE, RANK_ALWAYS});
    add_column(report, table, (struct column){"access_ns", "time", UNIT_NS, RANK_ALWAYS}, timed);
    add_column(report, table, (struct column){"slowdown", "relative time", UNIT_RATIO, RANK_ALWAYS}, timed);
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        struct column count = {METRICS[LEVELS[level].misses].name, .unit = UNIT_COUNT};
        add_column(report, table, LEVELS[level].per_access, level_source(demo, level));
        add_column(report, table, count, level_source(demo, level));
    }
    for (enum demo_order order = 0; order < DEMO_ORDER_COUNT; order++) {
        table_add_cell(table, cell_text(demo->walks[order].name));
        table_add_cell(table, cell_real(demo->walks[order].access_ns));
        table_add_cell(table, cell_real(slowdown(demo, order)));
        for (enum level level = 0; level < LEVEL_COUNT; level++) {
            table_add_cell(table, cell_real(miss_share(demo, order, level)));
            table_add_cell(table, misses(demo, order, level));
        }
    }
}

static char *compare_time(const struct demo *demo, enum demo_order order)
{
    double factor = slowdown(demo, order);
    if (factor >= NOTICEABLE)
        return xasprintf("took %.1f times as long", factor);
    return xstrdup(factor > 1 / NOTICEABLE ? "took about as long" : "took less time");
}

static void explain_sequential(struct report *report, const struct demo *demo)
{
    AUTO_FREE char *text = xstrdup("Sequential reads use all of each cache line that they fetch.");
    double l1d = miss_share(demo, DEMO_SEQUENTIAL, LEVEL_L1D);
    if (l1d > 0 && l1d <= 0.5)
        text_append(&text, " Only 1 in %.0f missed the first-level cache.", 1 / l1d);
    report_add_note(report, "%s", text);
}

static void explain_stride(struct report *report, const struct demo *demo)
{
    AUTO_FREE char *time = compare_time(demo, DEMO_STRIDE);
    AUTO_FREE char *text = xasprintf("A stride of %lld bytes %s. It fetches a whole line for each word",
                                     (long long)demo->stride_bytes, time);
    double l1d = miss_share(demo, DEMO_STRIDE, LEVEL_L1D), llc = miss_share(demo, DEMO_STRIDE, LEVEL_LLC);
    if (!isnan(l1d))
        text_append(&text, ", and %s of the reads missed the first level", percent(l1d).text);
    text_append(&text, ".");
    /* Random reads of the same memory tell whether the cache could simply have held it. */
    double random_llc = miss_share(demo, DEMO_RANDOM, LEVEL_LLC);
    if (random_llc >= FEW_MISSES && llc < random_llc / 2)
        text_append(&text, " But the prefetcher can follow a steady step, so only %s missed the last level.",
                    percent(llc).text);
    else if (llc >= FEW_MISSES)
        text_append(&text, " %s missed the last level too, and went to main memory.", percent(llc).text);
    report_add_note(report, "%s", text);
}

static void explain_random(struct report *report, const struct demo *demo)
{
    AUTO_FREE char *time = compare_time(demo, DEMO_RANDOM);
    AUTO_FREE char *text = xasprintf("Random reads %s. No prefetcher can guess them", time);
    double llc = miss_share(demo, DEMO_RANDOM, LEVEL_LLC), tlb = miss_share(demo, DEMO_RANDOM, LEVEL_TLB);
    if (llc >= FEW_MISSES)
        text_append(&text, ", so %s waited for main memory", percent(llc).text);
    else if (!isnan(llc))
        text_append(&text, ", but the caches held nearly all of this array (try a larger --size)");
    text_append(&text, ".");
    if (tlb >= FEW_MISSES)
        text_append(&text, " They also touch more pages than the TLB holds: %s had to walk the page tables.",
                    percent(tlb).text);
    report_add_note(report, "%s", text);
}

static void explain_sources(struct report *report, const struct demo *demo)
{
    if (demo->no_simulator) {
        report_add_note(report, "Misses could not be counted (%s), nor simulated: %s", demo->no_pmu,
                        demo->no_simulator);
        return;
    }
    if (demo->no_pmu)
        report_add_note(report,
                        "The misses come from a model of this machine's caches, because they cannot "
                        "be counted here: %s.",
                        demo->no_pmu);
    for (enum level level = 0; level < LEVEL_COUNT; level++) {
        struct source source = level_source(demo, level);
        if (source.kind == SOURCE_UNAVAILABLE && source.reason)
            report_add_note(report, "There is no count of %s: %s.", LEVELS[level].per_access.label,
                            source.reason);
    }
}

struct report *demo_explain(const struct demo *demo)
{
    AUTO_FREE char *title = xasprintf("memgazer demo: %s reads of the same %s, in three orders",
                                      format_quantity((double)demo->accesses, UNIT_COUNT).text,
                                      format_quantity((double)demo->size_bytes, UNIT_BYTES).text);
    struct report *report = report_create(title);
    table_add_field(report->run, (struct column){"size_bytes", "size", UNIT_BYTES, RANK_ALWAYS},
                    cell_integer(demo->size_bytes));
    table_add_field(report->run, (struct column){"accesses", "accesses", UNIT_COUNT, RANK_ALWAYS},
                    cell_integer(demo->accesses));
    add_table(report, demo);
    explain_sequential(report, demo);
    explain_stride(report, demo);
    explain_random(report, demo);
    explain_sources(report, demo);
    report_add_note(report, "Next, measure a real program. Put your own in place of ls:");
    report_add_note(report, "  %s stat%s -- ls", demo->invocation,
                    demo->no_pmu && !demo->no_simulator ? " --simulate" : "");
    return report;
}
