#include "cli/screen.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

enum { DEFAULT_WIDTH = 80, LEAST_WIDTH = 60, MOST_WIDTH = 160 };

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool reads_utf8(void)
{
    const char *locale = variable("LC_ALL") ?: variable("LC_CTYPE") ?: variable("LANG");
    return locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
}

bool screen_describe(FILE *stream, struct render_options *options)
{
    struct winsize size;
    bool is_terminal = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0;
    bool is_smart = is_terminal && strcmp(variable("TERM") ?: "dumb", "dumb") != 0;
    options->width =
        is_terminal && size.ws_col ? MAX(LEAST_WIDTH, MIN(size.ws_col, MOST_WIDTH)) : DEFAULT_WIDTH;
    options->colour = is_smart && !variable("NO_COLOR");
    options->unicode = reads_utf8();
    return is_smart;
}
