#include "model/histogram.h"

#include <float.h>
#include <math.h>

enum { STEPS = 1 << HISTOGRAM_STEP_BITS };

int histogram_bucket(uint64_t value)
{
    if (value < STEPS)
        return (int)value;
    int shift = 63 - __builtin_clzll(value) - HISTOGRAM_STEP_BITS;
    return shift * STEPS + (int)(value >> shift);
}

static int shift_of(int bucket)
{
    return bucket < STEPS ? 0 : bucket / STEPS - 1;
}

uint64_t histogram_low(int bucket)
{
    return (uint64_t)(bucket - shift_of(bucket) * STEPS) << shift_of(bucket);
}

uint64_t histogram_quantile(const struct histogram *histogram, double rank)
{
    double total = 0, seen = 0;
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        total += (double)histogram->counts[bucket];
    /* In binary, 0.07 * 100 is a little over 7. */
    double wanted = ceil(rank * total * (1 - 2 * DBL_EPSILON));
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += (double)histogram->counts[bucket];
        if (seen > 0 && seen >= wanted)
            return histogram_low(bucket) + ((UINT64_C(1) << shift_of(bucket)) >> 1);
    }
    return 0;
}
