/* CSV, as RFC 4180 has it but with LF line ends: one table, in base units, with an empty field for null. */
#include "render/format.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static void put_text(const char *text, FILE *out)
{
    AUTO_FREE char *printable = text_printable(text);
    bool quoted = !*printable || strpbrk(printable, "\",;");
    if (quoted)
        fputc('"', out);
    /* A spreadsheet would run a field that starts like a formula. */
    char first = printable[strspn(printable, " ")];
    if (first && strchr("=+-@", first))
        fputc('\'', out);
    for (const char *at = printable; *at; at++)
        *at == '"' ? fputs("\"\"", out) : fputc(*at, out);
    if (quoted)
        fputc('"', out);
}

static void put_cell(struct cell cell, FILE *out)
{
    switch (cell.type) {
    case CELL_INTEGER:
        fprintf(out, "%" PRId64, cell.integer);
        break;
    case CELL_REAL:
        fprintf(out, "%.9g", cell.real);
        break;
    case CELL_FLAG:
        fputs(cell.integer ? "true" : "false", out);
        break;
    case CELL_TEXT:
        put_text(cell.text, out);
        break;
    case CELL_STACK: {
        AUTO_FREE char *text = stack_describe(cell.stack, INT32_MAX);
        if (cell.stack)
            put_text(text, out);
        break;
    }
    case CELL_NULL:
        break;
    }
}

bool render_csv(const struct report *report, const struct render_options *options, FILE *out)
{
    const struct table *table = render_choose_table(report, options);
    if (!table)
        return false;
    int columns = table_column_count(table);
    /* The rows of a series say which interval they are of. */
    bool timed = report->is_interval && strcmp(table->name, "intervals") != 0;
    fputs(timed && !options->continues ? "interval_start_ns," : "", out);
    for (int column = 0; column < columns && !options->continues; column++) {
        put_text(table->columns[column].name, out);
        fputc(column + 1 < columns ? ',' : '\n', out);
    }
    for (int row = 0; row < table_row_count(table); row++) {
        if (timed)
            fprintf(out, "%" PRId64 ",", table_get(report->run, 0, "start_ns").integer);
        for (int column = 0; column < columns; column++) {
            put_cell(table_cell(table, row, column), out);
            fputc(column + 1 < columns ? ',' : '\n', out);
        }
    }
    return true;
}
