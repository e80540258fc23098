/* A report's totals as people read them, for the formats that are prose. */
#pragma once

#include "base/report.h"

/* A total that has a value and a line of its own. */
struct total_line {
    const char *label;
    char *value;
    char *source;  /* such as "scaled 57%"; a star points to a caveat */
    char *remarks; /* the totals that go beside it, such as "4.2% miss, 3.81 MPKI"; or NULL */
};

/* An array. */
struct total_line *total_lines(const struct report *report);
void release_total_lines(struct total_line **lines);
#define AUTO_TOTAL_LINES __attribute__((cleanup(release_total_lines)))

/* An array of paragraphs: which totals are missing and why, and how others differ from their metrics. */
char **total_caveats(const struct report *report);
