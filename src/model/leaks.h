/* Tells a leak from memory that is merely held. Time is cut into windows, which grow with the run, and each
 * has the floor of a site's live bytes. By Laplace's rule, the chance that the floor rises to a new high once
 * more is (rises + 1) / (windows + 2), over the recent windows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* When there are this many, each two become one. */
enum { LEAK_WINDOWS = 64 };

struct leak {
    double probability, bytes_per_second;
    int64_t grown_bytes, span_ns;
};

void leak_merge_floors(int64_t floors[LEAK_WINDOWS]);
/* `floors` has `count` windows that have ended. */
bool leak_find(const int64_t *floors, int count, int64_t window_ns, int64_t live_bytes, struct leak *leak);
