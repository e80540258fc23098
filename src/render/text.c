/* A report as text: findings, totals with their sources, what is missing and why, then the tables. */
#include "render/terminal.h"

#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

static void put_findings(const struct terminal *terminal, const struct report *report)
{
    static const enum style styles[] = {STYLE_BOLD, STYLE_YELLOW, STYLE_RED};
    ARRAY_EACH(finding, report->findings) {
        const char *severity = severity_name(finding->severity);
        fputc('\n', terminal->out);
        terminal_put(terminal, styles[finding->severity], severity);
        fputs(": ", terminal->out);
        terminal_put_wrapped(terminal, STYLE_PLAIN, finding->text, (int)strlen(severity) + 2, 2);
        terminal_put_stack(terminal, finding->stack, 6);
        if (finding->advice)
            terminal_put_wrapped(terminal, STYLE_PLAIN, finding->advice, fprintf(terminal->out, "  Try: "),
                                 2);
    }
}

static bool has_own_line(const struct table *totals, int column)
{
    return !totals->columns[column].beside && totals->columns[column].rank != RANK_NEVER;
}

/* The totals that are shown on the line of `name`, such as "4.2% miss, 3.81 MPKI". */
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

static void put_total(const struct terminal *terminal, const struct report *report, int index,
                      int label_width)
{
    const struct column *column = &report->totals->columns[index];
    struct cell cell = table_cell(report->totals, 0, index);
    AUTO_FREE char *value = cell.type == CELL_INTEGER && column->unit == UNIT_COUNT
                                ? xstrdup(format_grouped(cell.integer).text)
                                : cell_display(cell, column->unit);
    AUTO_FREE char *source = source_label(report_find_source(report, column->name));
    AUTO_FREE char *remarks = remarks_beside(report->totals, column->name);
    enum { VALUE_WIDTH = 15, SOURCE_WIDTH = 12 };
    fputs("  ", terminal->out);
    terminal_put_field(terminal, STYLE_PLAIN, column->label, -label_width);
    fputc(' ', terminal->out);
    terminal_put_field(terminal, STYLE_BOLD, value, MAX(VALUE_WIDTH, text_width(value)));
    fputs(*source || remarks ? "  " : "", terminal->out);
    terminal_put_field(terminal, STYLE_DIM, source, remarks ? -SOURCE_WIDTH : text_width(source));
    int at = label_width + VALUE_WIDTH + SOURCE_WIDTH + 5;
    terminal_put_wrapped(terminal, STYLE_PLAIN, remarks ? remarks : "", at, at);
}

static void put_totals(const struct terminal *terminal, const struct report *report)
{
    const struct table *totals = report->totals;
    AUTO_ARRAY int *shown = NULL;
    int label_width = 0;
    for (int i = 0; i < table_column_count(totals); i++) {
        if (has_own_line(totals, i) && table_cell(totals, 0, i).type != CELL_NULL) {
            arrput(shown, i);
            label_width = MAX(label_width, MIN(text_width(totals->columns[i].label), 32));
        }
    }
    fputs(shown ? "\n" : "", terminal->out);
    ARRAY_EACH(index, shown)
        put_total(terminal, report, *index, label_width);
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

static void put_caveats(const struct terminal *terminal, const struct report *report)
{
    const struct table *totals = report->totals;
    AUTO_ARRAY struct caveat *caveats = NULL;
    for (int i = 0; i < table_column_count(totals); i++) {
        const struct source *source = report_find_source(report, totals->columns[i].name);
        if (source && has_own_line(totals, i))
            add_caveat(&caveats, totals->columns[i].label, source);
    }
    fputs(caveats ? "\n" : "", terminal->out);
    ARRAY_EACH(caveat, caveats) {
        AUTO_FREE char *paragraph = caveat->missing
                                        ? xasprintf("  Unavailable (%s): %s", caveat->labels, caveat->text)
                                        : xasprintf("  * %s: %s", caveat->labels, caveat->text);
        terminal_put_wrapped(terminal, STYLE_DIM, paragraph, 0, 4);
        free(caveat->labels);
        free(caveat->text);
    }
}

static void put_losses(const struct terminal *terminal, const struct report *report)
{
    AUTO_FREE char *list = report_describe_losses(report);
    if (list) {
        fputc('\n', terminal->out);
        terminal_put_wrapped(terminal, STYLE_YELLOW, list, 0, 2);
    }
}

/* A table of one row, with a line for each column. */
static void put_fields(const struct terminal *terminal, const struct table *table)
{
    enum { LABEL_WIDTH = 18, INDENT = LABEL_WIDTH + 2 };
    fputc('\n', terminal->out);
    terminal_put_wrapped(terminal, STYLE_BOLD, table->title, 0, 2);
    for (int i = 0; i < table_column_count(table); i++) {
        AUTO_FREE char *value = cell_display(table_cell(table, 0, i), table->columns[i].unit);
        fputs("  ", terminal->out);
        terminal_put_field(terminal, STYLE_DIM, table->columns[i].label, -LABEL_WIDTH);
        terminal_put_wrapped(terminal, STYLE_PLAIN, value, INDENT, INDENT);
    }
}

static void put_tables(const struct terminal *terminal, const struct report *report, const struct table *only)
{
    if (only && (only == report->run || only == report->machine || only == report->lost))
        put_fields(terminal, only);
    ARRAY_EACH(each, report->tables) {
        const struct table *table = *each;
        if (only ? table != only : table->hidden_in_text || !table_row_count(table))
            continue;
        if (!report->is_interval && table->title) {
            fputc('\n', terminal->out);
            terminal_put_wrapped(terminal, STYLE_BOLD, table->title, 0, 2);
        }
        terminal_put_table(terminal, table);
    }
}

bool render_text(const struct report *report, const struct render_options *options, FILE *out)
{
    const struct terminal terminal = {out, options};
    const struct table *only = options->table ? render_choose_table(report, options) : NULL;
    if (options->table && !only)
        return false;
    fputs(options->continues ? "\n" : "", out);
    terminal_put_wrapped(&terminal, STYLE_BOLD, report->title, 0, 2);
    put_findings(&terminal, report);
    if (!report->is_interval || (only && only == report->totals))
        put_totals(&terminal, report);
    if (!report->is_interval)
        put_caveats(&terminal, report);
    put_tables(&terminal, report, only);
    put_losses(&terminal, report);
    for (ptrdiff_t i = 0; i < arrlen(report->notes) && !report->is_interval; i++) {
        fputc('\n', out);
        terminal_put_wrapped(&terminal, STYLE_PLAIN, report->notes[i], 0, 0);
    }
    return true;
}
