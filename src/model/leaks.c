#include "model/leaks.h"

#include "base/clock.h"
#include "base/units.h"

#include <sys/param.h>

static const double LEAST_PROBABILITY = 0.95;
static const int64_t LEAST_BYTES = 128 * KIB, LEAST_NS = NS_PER_S;
/* The growth may end this share of the windows early: a server is stopped a little after its load. */
enum { STALE_ONE_IN = 8 };

void leak_merge_floors(int64_t floors[LEAK_WINDOWS])
{
    for (int i = 0; i < LEAK_WINDOWS; i += 2)
        floors[i / 2] = MIN(floors[i], floors[i + 1]);
}

bool leak_find(const int64_t *floors, int count, int64_t window_ns, int64_t live_bytes, struct leak *leak)
{
    bool rose[LEAK_WINDOWS] = {0}, is_found = false;
    int last = 0;
    for (int i = 1; i < count; i++) {
        rose[i] = floors[i] > floors[last];
        last = rose[i] ? i : last;
    }
    /* What has been given back since was in use. */
    if (!last || count - 1 - last > count / STALE_ONE_IN || live_bytes < floors[last] - floors[last] / 8)
        return false;
    /* The longest stretch that is likely enough tells the rate best. */
    for (int first = last, rises = 0; first > 0; first--) {
        rises += rose[first];
        int windows = last - first + 1;
        struct leak found = {(rises + 1.0) / (windows + 2), .grown_bytes = floors[last] - floors[first - 1],
                             .span_ns = windows * window_ns};
        found.bytes_per_second = (double)found.grown_bytes * NS_PER_S / (double)found.span_ns;
        if (rose[first] && found.probability > LEAST_PROBABILITY && found.grown_bytes >= LEAST_BYTES &&
            found.span_ns >= LEAST_NS) {
            *leak = found;
            is_found = true;
        }
    }
    return is_found;
}
