#include "unit.h"

#include "base/alloc.h"
#include "model/histogram.h"

static uint64_t random_value(unsigned *seed)
{
    uint64_t bits = (uint64_t)rand_r(seed) << 33 ^ (uint64_t)rand_r(seed) << 16 ^ rand_r(seed);
    return bits >> rand_r(seed) % 64;
}

static void buckets_cover_every_value_without_gap_or_overlap(void **state)
{
    assert_int_equal(histogram_low(0), 0);
    for (int bucket = 1; bucket < HISTOGRAM_BUCKETS; bucket++) {
        assert_int_equal(histogram_bucket(histogram_low(bucket)), bucket);
        assert_int_equal(histogram_bucket(histogram_low(bucket) - 1), bucket - 1);
    }
    assert_int_equal(histogram_bucket(UINT64_MAX), HISTOGRAM_BUCKETS - 1);
}

static int compare_values(const void *left, const void *right)
{
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static void quantiles_are_within_a_64th_of_those_of_the_sorted_values(void **state)
{
    static const int percents[] = {0, 1, 7, 50, 55, 90, 99, 100};
    unsigned seed = 1;
    for (int count = 1; count <= 300; count++) {
        struct histogram histogram = {0};
        uint64_t values[300];
        for (int i = 0; i < count; i++)
            histogram.counts[histogram_bucket(values[i] = random_value(&seed))]++;
        qsort(values, count, sizeof *values, compare_values);
        for (size_t i = 0; i < COUNT_OF(percents); i++) {
            int rank = (percents[i] * count + 99) / 100;
            uint64_t exact = values[rank ? rank - 1 : 0];
            uint64_t found = histogram_quantile(&histogram, percents[i] / 100.0);
            assert_in_range(found > exact ? found - exact : exact - found, 0, exact / 64);
        }
    }
}

static void an_empty_histogram_gives_zero(void **state)
{
    assert_int_equal(histogram_quantile(&(struct histogram){0}, 0.5), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_cover_every_value_without_gap_or_overlap),
        cmocka_unit_test(quantiles_are_within_a_64th_of_those_of_the_sorted_values),
        cmocka_unit_test(an_empty_histogram_gives_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
