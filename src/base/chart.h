/* How a table is best drawn. A view only names columns; each format that has pictures draws them its own way.
 * A chart whose columns are missing, or all null, is left out. */
#pragma once

#include <stdbool.h>

enum chart_kind {
    CHART_NONE,    /* ends a list */
    CHART_LINES,   /* values over time */
    CHART_STACKED, /* the same, for values that are parts of a whole */
    CHART_BARS,    /* a bar for each row */
    CHART_SPANS,   /* each row as a span of time, in the lane of its label */
    CHART_HEAT,    /* the first value by time and by "offset_bytes" and "size_bytes", for each label */
};

/* Time is in the columns "start_ns" and "end_ns". Rows of one time and label are added up. */
struct chart {
    enum chart_kind kind;
    const char *title;
    const char *values; /* names of columns of one unit, with spaces between */
    const char *label;  /* the column that names a row's series, bar or lane; or NULL */
    bool is_level; /* a value holds until the same pid's next row; otherwise it is a count in its period */
};
