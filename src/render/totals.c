#include "render/totals.h"

#include "base/array.h"
#include "base/text.h"
#include "render/terminal.h"

#include <math.h>
#include <string.h>

static bool has_own_line(const struct table *totals, int column)
{
    return !totals->columns[column].beside && totals->columns[column].rank != RANK_NEVER;
}

static char *remarks_beside(const struct table *totals, const char *name)
{
    char *remarks = NULL;
    for (int i = 0; i < table_column_count(totals); i++) {
        const struct column *column = &totals->columns[i];
        if (!column->beside || strcmp(column->beside, name) != 0 ||
            table_cell(totals, 0, i).type == CELL_NULL)
            continue;
        AUTO_FREE char *value = cell_display(table_cell(totals, 0, i), column->unit);
        const char *words = column->remark ? column->remark : column->label;
        text_append(&remarks, "%s%s%s%s", remarks ? ", " : "", value, *words ? " " : "", words);
    }
    return remarks;
}

static char *source_label(const struct source *source)
{
    if (!source)
        return xstrdup("");
    const char *mark = source->note ? "*" : "";
    if (source->kind == SOURCE_SCALED)
        return xasprintf("scaled %.0f%%%s", floor(source->counted_share * 100), mark);
    return xasprintf("%s%s", source_kind_name(source->kind), mark);
}

struct total_line *total_lines(const struct report *report)
{
    struct total_line *lines = NULL;
    for (int i = 0; i < table_column_count(report->totals); i++) {
        const struct column *column = &report->totals->columns[i];
        struct cell cell = table_cell(report->totals, 0, i);
        if (!has_own_line(report->totals, i) || cell.type == CELL_NULL)
            continue;
        bool is_exact = cell.type == CELL_INTEGER && column->unit == UNIT_COUNT;
        struct total_line line = {
            column->label,
            is_exact ? xstrdup(format_grouped(cell.integer).text) : cell_display(cell, column->unit),
            source_label(report_find_source(report, column->name)),
            remarks_beside(report->totals, column->name),
        };
        arrput(lines, line);
    }
    return lines;
}

void release_total_lines(struct total_line **lines)
{
    ARRAY_EACH(line, *lines) {
        free(line->value);
        free(line->source);
        free(line->remarks);
    }
    arrfree(*lines);
}

/* Totals that share one caveat. */
struct caveat {
    char *labels, *text;
    bool missing;
};

static void add_caveat(struct caveat **caveats, const char *label, const struct source *source)
{
    bool missing = source->kind == SOURCE_UNAVAILABLE;
    AUTO_FREE char *text = xstrdup(missing ? source->reason : source->note);
    if (!text)
        return;
    if (missing && source->remedy)
        text_append(&text, ". Try: %s", source->remedy);
    ARRAY_EACH(caveat, *caveats) {
        if (caveat->missing == missing && !strcmp(caveat->text, text)) {
            text_append(&caveat->labels, ", %s", label);
            return;
        }
    }
    arrput(*caveats, ((struct caveat){xstrdup(label), TAKE(text), missing}));
}

char **total_caveats(const struct report *report)
{
    const struct table *totals = report->totals;
    AUTO_ARRAY struct caveat *caveats = NULL;
    for (int i = 0; i < table_column_count(totals); i++) {
        const struct source *source = report_find_source(report, totals->columns[i].name);
        if (source && has_own_line(totals, i))
            add_caveat(&caveats, totals->columns[i].label, source);
    }
    char **paragraphs = NULL;
    ARRAY_EACH(caveat, caveats) {
        arrput(paragraphs, caveat->missing ? xasprintf("Unavailable (%s): %s", caveat->labels, caveat->text)
                                           : xasprintf("* %s: %s", caveat->labels, caveat->text));
        free(caveat->labels);
        free(caveat->text);
    }
    return paragraphs;
}
