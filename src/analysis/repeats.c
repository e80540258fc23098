#include "analysis/repeats.h"

#include "analysis/comparison_sites.h"
#include "base/array.h"

#include <math.h>
#include <string.h>

struct repeats *repeats_create(const char *name)
{
    struct repeats *repeats = NEW(repeats);
    *repeats = (struct repeats){xstrdup(name), "memgazer", .facts = report_create(NULL)};
    return repeats;
}

void repeats_free(struct repeats *repeats)
{
    if (!repeats)
        return;
    ARRAY_EACH(series, repeats->series) {
        free(series->name);
        free(series->label);
        source_release(&series->source);
        arrfree(series->values);
    }
    arrfree(repeats->series);
    report_free(repeats->facts);
    sites_free(repeats->sites);
    free(repeats->name);
    free(repeats);
}

const struct series *repeats_find(const struct repeats *repeats, const char *name)
{
    ARRAY_EACH(series, repeats->series)
        if (!strcmp(series->name, name))
            return series;
    return NULL;
}

void repeats_begin_run(struct repeats *repeats)
{
    repeats->runs++;
    ARRAY_EACH(series, repeats->series)
        arrput(series->values, NAN);
}

struct series *repeats_set(struct repeats *repeats, struct column column, struct source source, double value)
{
    struct series *series = (struct series *)repeats_find(repeats, column.name);
    if (!series) {
        arrput(repeats->series,
               ((struct series){xstrdup(column.name), xstrdup(column.label ? column.label : column.name),
                                column.unit, source_copy(source)}));
        series = &arrlast(repeats->series);
        while (arrlen(series->values) < repeats->runs)
            arrput(series->values, NAN);
    } else if (series->source.kind == SOURCE_UNAVAILABLE && !isnan(value)) {
        source_release(&series->source);
        series->source = source_copy(source);
    }
    series->values[repeats->runs - 1] = value;
    return series;
}

static void add_wall_time(struct repeats *repeats, const struct report *report)
{
    const struct source *counts = report_find_source(report, "instructions");
    bool simulated = counts && counts->kind == SOURCE_SIMULATED;
    repeats_set(repeats, (struct column){WALL_TIME, "wall time", UNIT_NS},
                simulated ? (struct source){.reason = "under simulation it would be Valgrind's",
                                            .remedy = "run it again without --simulate"}
                          : (struct source){SOURCE_MEASURED},
                simulated ? NAN : cell_number(table_get(report->run, 0, WALL_TIME)));
}

void repeats_add_run(struct repeats *repeats, const struct report *report)
{
    repeats_begin_run(repeats);
    add_wall_time(repeats, report);
    for (int i = 0; i < table_column_count(report->totals); i++) {
        struct column column = report->totals->columns[i];
        struct cell cell = table_cell(report->totals, 0, i);
        const struct source *source = report_find_source(report, column.name);
        repeats_set(repeats, column, source ? *source : (struct source){SOURCE_MEASURED},
                    cell.type == CELL_INTEGER || cell.type == CELL_REAL ? cell_number(cell) : NAN);
    }
    report_merge_remarks(repeats->facts, report);
}

struct summary series_summarise(const struct series *series)
{
    return series->given.count ? series->given
                               : statistics_summarise(series->values, (int)arrlen(series->values));
}

void spread_add_columns(struct table *table)
{
    static const struct column columns[] = {
        {"metric"},
        {"label", "metric", UNIT_NONE, RANK_ALWAYS},
        {"unit"},
        {"runs"},
        {"mean", NULL, UNIT_OF_ROW, RANK_ALWAYS},
        {"stddev", "std dev", UNIT_OF_ROW, RANK_ALWAYS},
        {"cv", "CV", UNIT_SHARE, RANK_ALWAYS},
        {"min", NULL, UNIT_OF_ROW, 2},
        {"max", NULL, UNIT_OF_ROW, 2},
    };
    table_add_columns(table, columns, COUNT_OF(columns));
    table->whole_in_text = true;
}

void spread_add_cells(struct table *table, const struct series *series)
{
    struct summary summary = series_summarise(series);
    double deviation = sqrt(summary.variance);
    const struct cell cells[] = {
        cell_text(series->name),
        cell_text(series->label),
        cell_text(unit_name(series->unit)),
        cell_integer(summary.count),
        cell_real(summary.mean),
        cell_real(deviation),
        cell_real(deviation / summary.mean),
        cell_real(summary.least),
        cell_real(summary.most),
    };
    table_add_cells(table, cells, COUNT_OF(cells));
}

void repeats_list_runs(struct table *table, const struct repeats *repeats, int side)
{
    static const struct column columns[] = {{"side", NULL, UNIT_NONE, RANK_ALWAYS},
                                            {"run", NULL, UNIT_NONE, RANK_ALWAYS},
                                            {"metric", NULL, UNIT_NONE, RANK_ALWAYS},
                                            {"unit"},
                                            {"value", NULL, UNIT_OF_ROW, RANK_ALWAYS}};
    if (!table->columns)
        table_add_columns(table, columns + !side, COUNT_OF(columns) - !side);
    table->hidden_in_text = true;
    ARRAY_EACH(series, repeats->series) {
        for (int run = 0; run < repeats->runs && !series->given.count; run++) {
            double value = series->values[run];
            if (isnan(value))
                continue;
            const struct cell cells[] = {cell_integer(side), cell_integer(run + 1), cell_text(series->name),
                                         cell_text(unit_name(series->unit)),
                                         value == round(value) && fabs(value) < 0x1p62
                                             ? cell_integer((int64_t)value)
                                             : cell_real(value)};
            table_add_cells(table, cells + !side, COUNT_OF(cells) - !side);
        }
    }
}
