/* From sums to the value of each metric: scaling, rates, and the reason when there is no value. */
#pragma once

#include "analysis/counts.h"

#define MISS_RATE_COLUMNS "l1d_miss_rate l2_miss_rate llc_miss_rate dtlb_miss_rate"

struct reading {
    struct cell cell;
    struct source source; /* borrows from the counters */
    bool contradictory;   /* null because there were more misses than loads */
};

/* The columns: every metric by its id, then each added event. */
int metrics_count(const struct counters *counters);
struct column metrics_column(const struct counters *counters, int index);
struct reading metrics_read(const struct counters *counters, const struct sum *sums, int64_t elapsed_ns,
                            int index);

void metrics_add_columns(struct table *table, const struct counters *counters);
void metrics_add_cells(struct table *table, const struct counters *counters, const struct sum *sums,
                       int64_t elapsed_ns);
