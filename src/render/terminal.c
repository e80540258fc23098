#include "render/terminal.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void put_styled(const struct terminal *terminal, enum style style, const char *text, size_t length)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_YELLOW] = "1;33", [STYLE_RED] = "1;31"};
    if (terminal->options->colour && style != STYLE_PLAIN)
        fprintf(terminal->out, "\033[%sm%.*s\033[0m", codes[style], (int)length, text);
    else
        fwrite(text, 1, length, terminal->out);
}

void terminal_put(const struct terminal *terminal, enum style style, const char *text)
{
    AUTO_FREE char *printable = text_printable(text);
    put_styled(terminal, style, printable, strlen(printable));
}

void terminal_put_field(const struct terminal *terminal, enum style style, const char *text, int width)
{
    AUTO_FREE char *printable = text_printable(text);
    int room = abs(width);
    if (text_width(printable) > room) {
        printable[text_fit(printable, room - 3)] = '\0';
        text_append(&printable, "%.*s", room, "...");
    }
    int padding = room - text_width(printable);
    fprintf(terminal->out, "%*s", width > 0 ? padding : 0, "");
    put_styled(terminal, style, printable, strlen(printable));
    fprintf(terminal->out, "%*s", width < 0 ? padding : 0, "");
}

void terminal_put_wrapped(const struct terminal *terminal, enum style style, const char *text, int at,
                          int indent)
{
    AUTO_FREE char *printable = text_printable(text);
    for (const char *line = printable;; at = indent) {
        size_t length = text_fit(line, terminal->options->width - at);
        if (line[length]) {
            /* A word longer than the line stays whole: it may be a path that someone will copy. */
            const char *space = memrchr(line, ' ', length + 1);
            length = space && space > line ? (size_t)(space - line) : length + strcspn(line + length, " ");
        }
        put_styled(terminal, style, line, length);
        fputc('\n', terminal->out);
        line += length + strspn(line + length, " ");
        if (!*line)
            return;
        fprintf(terminal->out, "%*s", indent, "");
    }
}

char *cell_display(struct cell cell, enum unit unit)
{
    switch (cell.type) {
    case CELL_INTEGER:
    case CELL_REAL:
        return xstrdup(format_quantity(cell_number(cell), unit).text);
    case CELL_FLAG:
        return xstrdup(cell.integer ? "yes" : "no");
    case CELL_TEXT:
        return xstrdup(cell.text);
    case CELL_NULL:
        break;
    }
    return xstrdup("-");
}
