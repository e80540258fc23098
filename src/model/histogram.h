/* Histograms of times whose buckets widen with the value: 32 to each doubling, so that a bucket's middle is
 * within 1.6% of anything in it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { HISTOGRAM_STEP_BITS = 5, HISTOGRAM_BUCKETS = (64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS };

struct histogram {
    uint64_t counts[HISTOGRAM_BUCKETS];
};

int histogram_bucket(uint64_t value);
/* The least value that falls in the bucket. */
uint64_t histogram_low(int bucket);
/* The middle of the bucket that holds the value of that rank, from 0 to 1, by the nearest-rank rule. 0 for an
 * empty histogram. */
uint64_t histogram_quantile(const struct histogram *histogram, double rank);
