#include "cli/progress.h"

#include "base/text.h"
#include "cli/screen.h"
#include "render/terminal.h"

#include <unistd.h>

static bool is_shown;

void progress_show(int64_t done, int64_t total, const char *what)
{
    enum { BAR_WIDTH = 20, SHARE_WIDTH = 9 };
    struct render_options options = {0};
    if (!screen_describe(stderr, &options) || tcgetpgrp(STDERR_FILENO) != getpgrp() || total <= 0)
        return;
    double share = done < total ? (double)done / (double)total : 1;
    const struct terminal terminal = {stderr, &options};
    fputs("\r[", stderr);
    terminal_put_bar(&terminal, share, BAR_WIDTH);
    fprintf(stderr, "] %3.0f%% ", share * 100);
    terminal_put_field(&terminal, STYLE_DIM, what, -(options.width - BAR_WIDTH - SHARE_WIDTH));
    fflush(stderr);
    is_shown = true;
}

void progress_clear(void)
{
    if (is_shown) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    is_shown = false;
}
