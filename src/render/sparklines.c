#include "render/sparklines.h"

#include "base/array.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { CELLS = 40, LABEL_WIDTH = 16, PERIODS_LEAST = 3 };

struct sparkline {
    double values[CELLS]; /* each the mean over its part of the run; a count is per second */
    double highest;
    int periods;
};

static void add_row(struct sparkline *line, double from, double to, double value)
{
    for (int cell = (int)MAX(MIN(from, CELLS), 0); cell < MIN(to, CELLS); cell++)
        line->values[cell] += value * (MIN(to, cell + 1) - MAX(from, cell));
}

static struct sparkline measure(const struct report *report, const struct table *table, int column)
{
    struct sparkline line = {0};
    double start = cell_number(table_get(report->run, 0, "start_ns")), last = NAN;
    double end = start + cell_number(table_get(report->run, 0, "duration_ns")), scale = CELLS / (end - start);
    for (int row = 0; row < table_row_count(table); row++) {
        double from = cell_number(table_get(table, row, "start_ns")),
               to = MIN(cell_number(table_get(table, row, "end_ns")), end);
        double value = cell_number(table_cell(table, row, column));
        if (!(to > from) || !(end > start))
            continue;
        add_row(&line, (from - start) * scale, (to - start) * scale,
                table->columns[column].unit == UNIT_COUNT ? value * 1e9 / (to - from) : value);
        line.periods += from != last;
        last = from;
    }
    for (int cell = 0; cell < CELLS; cell++)
        line.highest = MAX(line.highest, line.values[cell]);
    return line;
}

static void put_line(const struct terminal *terminal, const struct column *column,
                     const struct sparkline *line)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[] = {" ", "_", ".", "-", "=", "+", "*", "#", "@"};
    AUTO_FREE char *text = NULL;
    for (int cell = 0; cell < CELLS; cell++) {
        double share = line->values[cell] / line->highest;
        int level = share > 0 ? MAX((int)lround(share * 8), 1) : 0;
        text_append(&text, "%s", (terminal->options->unicode ? blocks : letters)[level]);
    }
    fputs("  ", terminal->out);
    terminal_put_field(terminal, STYLE_PLAIN, column->label, -LABEL_WIDTH);
    terminal_put(terminal, STYLE_CYAN, text);
    enum unit unit = column->unit == UNIT_COUNT ? UNIT_PER_SECOND : column->unit;
    fprintf(terminal->out, "  up to %s\n", format_quantity(line->highest, unit).text);
}

void sparklines_put(const struct terminal *terminal, const struct report *report)
{
    bool has_title = false;
    ARRAY_EACH(table, report->tables) {
        AUTO_FREE char *names = xstrdup((*table)->sparklines);
        for (char *rest = names, *name; (name = strsep(&rest, " "));) {
            int column = table_find_column(*table, name);
            struct sparkline line = column < 0 ? (struct sparkline){0} : measure(report, *table, column);
            if (line.periods < PERIODS_LEAST || !(line.highest > 0) || isinf(line.highest))
                continue;
            if (!has_title) {
                fputc('\n', terminal->out);
                terminal_put_wrapped(terminal, STYLE_BOLD, "Over time", 0, 0);
            }
            has_title = true;
            put_line(terminal, &(*table)->columns[column], &line);
        }
    }
}
