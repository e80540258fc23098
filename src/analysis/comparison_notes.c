/* Where a verdict, read alone, would mislead. */
#include "analysis/comparison.h"

#include "base/metric.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

/* An interval that reaches this far leaves room for a change that most people would care about. */
static const double WIDE_CHANGE = 0.1;
/* Nobody needs to be told that a handful of switches varies. */
enum { LEAST_COUNT_FOR_DOUBT = 1000 };

static bool says(const struct table *table, int row, const char *column, const char *text)
{
    return !strcmp(table_get(table, row, column).text, text);
}

static double number(const struct table *table, int row, const char *column)
{
    return cell_number(table_get(table, row, column));
}

/* Of the same side as `row`; or -1. */
static int find_row(const struct table *table, int row, const char *metric)
{
    for (int other = 0; other < table_row_count(table); other++)
        if (number(table, other, "side") == number(table, row, "side") &&
            says(table, other, "metric", metric))
            return other;
    return -1;
}

static bool is_in_doubt(const struct table *table, int row)
{
    bool has_interval = table_get(table, row, "low").type != CELL_NULL;
    bool is_wide = table_get(table, row, "high").type == CELL_NULL ||
                   fmax(number(table, row, "high"), -number(table, row, "low")) > WIDE_CHANGE;
    bool is_few = says(table, row, "unit", unit_name(UNIT_COUNT)) &&
                  fmax(number(table, row, "before"), number(table, row, "after")) < LEAST_COUNT_FOR_DOUBT;
    return has_interval && is_wide && !is_few &&
           says(table, row, "verdict", VERDICT_NAMES[VERDICT_NO_DIFFERENCE]);
}

/* Whether a miss rate has a verdict that its misses do not share. */
static bool follows_loads(const struct table *table, int row)
{
    const struct metric *metric = metric_find(table_get(table, row, "metric").text);
    if (!metric || metric->formula != FORMULA_MISS_RATE ||
        says(table, row, "verdict", VERDICT_NAMES[VERDICT_NO_DIFFERENCE]))
        return false;
    int misses = find_row(table, row, METRICS[metric->a].name);
    int loads = find_row(table, row, METRICS[metric->b].name);
    return misses >= 0 && loads >= 0 &&
           !says(table, misses, "verdict", table_get(table, row, "verdict").text) &&
           !says(table, loads, "verdict", VERDICT_NAMES[VERDICT_NO_DIFFERENCE]);
}

/* The labels of the rows that fit, each once; or NULL. */
static char *list_labels(const struct table *table, bool (*fits)(const struct table *table, int row))
{
    char *list = NULL;
    for (int row = 0; row < table_row_count(table); row++) {
        const char *label = table_get(table, row, "label").text;
        bool is_new = fits(table, row);
        for (int above = 0; is_new && above < row; above++)
            is_new = !says(table, above, "label", label) || !fits(table, above);
        if (is_new)
            text_append(&list, "%s%s", list ? ", " : "", label);
    }
    return list;
}

void comparison_explain(struct report *report)
{
    const struct table *table = report_find_table(report, "comparison");
    AUTO_FREE char *doubts = list_labels(table, is_in_doubt), *rates = list_labels(table, follows_loads);
    if (doubts)
        report_add_note(
            report,
            "Too noisy to rule out a change of %g%%: %s. There, \"no difference\" only means that "
            "none was shown. More runs or a quieter machine narrow the intervals.",
            WIDE_CHANGE * 100, doubts);
    if (rates)
        report_add_note(report,
                        "Go by the misses, not by %s: a rate also moves when more or fewer loads reach its "
                        "level, as here.",
                        rates);
}
