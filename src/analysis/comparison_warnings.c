/* What makes a comparison less than fair: sides that are unlike, and runs that are unlike the rest. */
#include "analysis/comparison.h"

#include "base/array.h"
#include "base/metric.h"
#include "base/text.h"

#include <string.h>

/* Run times have long tails, so the textbook's score of 3.5 would warn of most comparisons. */
static const double OUTLIER_SCORE = 10, OUTLIER_SHARE = 0.1;
enum { FEWEST_RUNS_FOR_OUTLIERS = 5, LEAST_COUNT_FOR_OUTLIERS = 1000 };

static void warn(struct report *report, const char *id, const char *what, const struct repeats *first,
                 const struct repeats *side, const char *list, const char *advice)
{
    if (!list)
        return;
    AUTO_FREE char *text = xasprintf("'%s' and '%s' %s: %s.", first->name, side->name, what, list);
    report_add_finding(report, id, SEVERITY_WARNING, text, advice);
}

static char *describe_fact(const struct repeats *side, const char *name)
{
    struct cell cell = table_get(side->facts->machine, 0, name);
    return cell.type == CELL_TEXT      ? xstrdup(cell.text)
           : cell.type == CELL_INTEGER ? xasprintf("%lld", (long long)cell.integer)
                                       : NULL;
}

static void warn_of_machines(struct report *report, const struct repeats *first, const struct repeats *side)
{
    static const char *const facts[] = {"cpu_model",  "architecture", "cpus",
                                        "page_bytes", "hypervisor",   "kernel"};
    AUTO_FREE char *list = NULL;
    for (size_t i = 0; i < COUNT_OF(facts); i++) {
        AUTO_FREE char *a = describe_fact(first, facts[i]), *b = describe_fact(side, facts[i]);
        if (a && b && strcmp(a, b) != 0)
            text_append(&list, "%s%s is %s and %s", list ? "; " : "", facts[i], a, b);
    }
    warn(report, "machines-differ", "ran on different machines", first, side, list,
         "measure both on one machine, or simulate both with the same --l1d, --l2 and --llc.");
}

static bool is_derived(const char *name)
{
    const struct metric *metric = metric_find(name);
    return metric && metric->formula != FORMULA_RECORDED;
}

/* Scaling makes a count less exact, but no other thing. */
static enum source_kind kind_of(const struct series *series)
{
    return series->source.kind == SOURCE_SCALED ? SOURCE_MEASURED : series->source.kind;
}

static char *describe_event(const struct series *series)
{
    const struct source *source = &series->source;
    return xasprintf("%s%s%s", source->event ? source->event : "", source->event && source->note ? ", " : "",
                     source->note ? source->note : "");
}

/* Adds what `has` measured and `lacks` did not. */
static void list_missing(char **list, const struct repeats *has, const struct repeats *lacks)
{
    AUTO_FREE char *names = NULL;
    ARRAY_EACH(series, has->series) {
        const struct series *other = repeats_find(lacks, series->name);
        if (!is_derived(series->name) && series_summarise(series).count &&
            !(other && series_summarise(other).count))
            text_append(&names, "%s%s", names ? ", " : "", series->name);
    }
    if (names)
        text_append(list, "%sonly '%s' has %s", *list ? "; " : "", has->name, names);
}

static void warn_of_events(const struct comparison *comparison, struct report *report,
                           const struct repeats *side)
{
    const struct repeats *first = comparison->sides[0];
    bool same_tool = !strcmp(first->tool, side->tool);
    AUTO_FREE char *events = NULL, *sources = NULL;
    ARRAY_EACH(b, side->series) {
        if (!comparison_has(comparison, side, b->name) || is_derived(b->name))
            continue;
        const struct series *a = repeats_find(first, b->name);
        AUTO_FREE char *event_a = describe_event(a), *event_b = describe_event(b);
        if (kind_of(a) != kind_of(b))
            text_append(&sources, "%s%s is %s and %s", sources ? "; " : "", b->name,
                        source_kind_name(a->source.kind), source_kind_name(b->source.kind));
        else if (same_tool && strcmp(event_a, event_b) != 0)
            text_append(&events, "%s%s is '%s' and '%s'", events ? "; " : "", b->name, event_a, event_b);
    }
    list_missing(&events, first, side);
    list_missing(&events, side, first);
    if (!same_tool)
        text_append(&sources, "%sone is %s's and one %s's%s", sources ? "; " : "", first->tool, side->tool,
                    comparison_has(comparison, side, "instructions") ||
                            comparison_has(comparison, side, "cycles")
                        ? ", and by default only perf's hardware events count the kernel"
                        : "");
    warn(report, "sources-differ", "have their numbers from different sources", first, side, sources,
         "measure both in the same way.");
    warn(report, "events-differ", "did not count the same events", first, side, events,
         "measure both with the same flags.");
}

static void warn_of_outliers(const struct comparison *comparison, struct report *report,
                             const struct repeats *side)
{
    AUTO_FREE char *list = NULL;
    ARRAY_EACH(series, side->runs < FEWEST_RUNS_FOR_OUTLIERS ? NULL : side->series) {
        double median = statistics_median(series->values, side->runs);
        if (!comparison_has(comparison, side, series->name) || is_derived(series->name) ||
            median < LEAST_COUNT_FOR_OUTLIERS)
            continue;
        int outliers = statistics_count_outliers(series->values, side->runs, OUTLIER_SCORE, OUTLIER_SHARE);
        if (outliers)
            text_append(&list, "%s%d in %s (median %s)", list ? ", " : "", outliers, series->label,
                        format_quantity(median, series->unit).text);
    }
    if (!list)
        return;
    AUTO_FREE char *text =
        xasprintf("The %d runs of '%s' have outliers: %s. They widen the intervals, and may hide a change.",
                  side->runs, side->name, list);
    report_add_finding(report, "outliers", SEVERITY_WARNING, text,
                       "--warmup, more runs, or a quieter machine.");
}

void comparison_warn(const struct comparison *comparison, struct report *report)
{
    ARRAY_EACH(side, comparison->sides) {
        if (side != comparison->sides && !comparison->is_of_tools) {
            warn_of_machines(report, comparison->sides[0], *side);
            warn_of_events(comparison, report, *side);
        }
        warn_of_outliers(comparison, report, *side);
    }
}
