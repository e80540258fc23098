/* What the test programs share: reading a count from the command line. */
#pragma once

#include <err.h>
#include <stdlib.h>

static inline long count_argument(const char *text)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < 0)
        errx(2, "'%s' is not a count", text);
    return value;
}
