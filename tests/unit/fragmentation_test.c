#include "unit.h"

#include "base/array.h"
#include "base/units.h"
#include "model/fragmentation.h"

static const uint64_t BASE = 0x7f0000000000;

static void add_row(struct placed_block **blocks, uint64_t offset, int count, int64_t bytes, int64_t stride)
{
    for (int i = 0; i < count; i++)
        arrput(*blocks, ((struct placed_block){BASE + offset + i * stride, bytes, bytes}));
}

static struct fragmentation measure_pool(struct placed_block *blocks, int64_t pool_bytes, int64_t request)
{
    struct histogram requests = {0};
    requests.counts[histogram_bucket(request)] = 1;
    return fragmentation_measure(
        &(struct arena){&(struct segment){BASE, pool_bytes}, blocks, 1, arrlenu(blocks), &requests});
}

static void a_layout_worked_by_hand_gives_each_figure(void **state)
{
    /* In KiB. The first segment is a hole of 30, 10 used, a hole of 40, and 20 used. The second is empty, the
     * third is full, and the last block is in none. */
    const struct segment segments[] = {
        {BASE, 100 * KIB}, {BASE + 200 * KIB, 60 * KIB}, {BASE + 300 * KIB, 50 * KIB}};
    struct placed_block blocks[] = {{BASE + 30 * KIB, 10 * KIB, 10 * KIB},
                                    {BASE + 80 * KIB, 20 * KIB, 20 * KIB},
                                    {BASE + 300 * KIB, 48 * KIB, 50 * KIB},
                                    {BASE + 400 * KIB, 5 * KIB, 8 * KIB}};
    struct histogram requests = {0};
    requests.counts[histogram_bucket(30 * KIB)] = 3;
    requests.counts[histogram_bucket(48 * KIB)] = 1;
    struct fragmentation found = fragmentation_measure(&(struct arena){segments, blocks, 3, 4, &requests});
    assert_int_equal(found.backed_bytes, 210 * KIB);
    assert_int_equal(found.stranded_bytes, 70 * KIB);
    assert_int_equal(found.holes, 2);
    assert_int_equal(found.largest_fit_bytes, 60 * KIB);
    assert_int_equal(found.rounding_bytes, 5 * KIB);
    assert_int_equal(blocks[0].stranded_bytes, 50 * KIB);
    assert_int_equal(blocks[1].stranded_bytes, 20 * KIB);
    assert_int_equal(blocks[2].stranded_bytes + blocks[3].stranded_bytes, 0);
    /* 30 of 150 are lost, so the weight is 0.8. One request in four cannot use 70 of the 130 free. The sizes
     * have a mean of 26 and a deviation of 16.083. The root of 30² + 40² is 50. */
    assert_float_equal(found.external_points, 20, 1e-4);
    assert_float_equal(found.unusable_points, 1.6154, 1e-4);
    assert_float_equal(found.pattern_points, 6.7795, 1e-4);
    assert_float_equal(found.sliver_points, 5.7143, 1e-4);
    assert_float_equal(found.score, 34.1092, 1e-3);
}

static void a_checkerboard_scores_high_and_critical_if_no_request_fits(void **state)
{
    AUTO_ARRAY struct placed_block *blocks = NULL;
    add_row(&blocks, 0, 1000, 8 * MIB, 16 * MIB);
    struct fragmentation found = measure_pool(blocks, 16000 * MIB, 8 * MIB);
    assert_int_equal(found.stranded_bytes, 8000 * MIB);
    assert_int_equal(found.largest_fit_bytes, 8 * MIB);
    assert_float_equal(found.score, 49.95 + 24.209, 1e-3);
    assert_string_equal(fragmentation_risk(found.score), "high");
    assert_string_equal(fragmentation_risk(measure_pool(blocks, 16000 * MIB, 9 * MIB).score), "critical");
}

static void a_packed_pool_scores_nothing_however_much_is_left(void **state)
{
    AUTO_ARRAY struct placed_block *blocks = NULL;
    add_row(&blocks, 0, 100, MIB, MIB);
    for (int64_t spare = 0; spare <= 1000 * MIB; spare += 250 * MIB) {
        struct fragmentation found = measure_pool(blocks, 100 * MIB + spare, MIB);
        assert_int_equal(found.stranded_bytes, spare);
        assert_true(found.score == 0);
    }
}

static void crumbs_between_packed_blocks_are_a_minimal_risk(void **state)
{
    AUTO_ARRAY struct placed_block *blocks = NULL;
    add_row(&blocks, 0, 10000, 1000 * KIB, MIB);
    struct fragmentation found = measure_pool(blocks, 10000 * MIB, MIB);
    assert_int_equal(found.stranded_bytes, 240000 * KIB);
    assert_string_equal(fragmentation_risk(found.score), "minimal");
}

static void an_empty_arena_has_no_score(void **state)
{
    struct fragmentation found = measure_pool(NULL, 2 * MIB, MIB);
    assert_int_equal(found.stranded_bytes, 0);
    assert_int_equal(found.largest_fit_bytes, 2 * MIB);
    assert_true(found.score == 0 && fragmentation_classic_score(NULL, 0) == 0);
}

/* The scores are those of a separate implementation of GPUSnoop's formulas, to one decimal. */
static void the_classic_score_is_gpusnoops(void **state)
{
    static const struct {
        int count;
        int64_t bytes, stride, last_offset;
        double score;
    } CASES[] = {
        {3, MIB, 2 * MIB, 1029 * MIB, 81.3},
        {100, 2 * MIB + 1, 4 * MIB, 0, 57.2},
        {1000, 8 * MIB, 16 * MIB, 0, 51.5},
        {1, 8 * MIB, 0, 1032 * MIB, 50.0},
        {100, MIB, MIB, 0, 6.0},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        AUTO_ARRAY struct placed_block *blocks = NULL;
        add_row(&blocks, 0, CASES[i].count, CASES[i].bytes, CASES[i].stride);
        add_row(&blocks, CASES[i].last_offset, !!CASES[i].last_offset, CASES[i].bytes, 0);
        assert_float_equal(fragmentation_classic_score(blocks, arrlenu(blocks)), CASES[i].score, 0.051);
    }
}

static void risks_and_alarms_begin_at_their_thresholds(void **state)
{
    static const char *const NAMES[] = {"minimal", "low", "medium", "high", "critical"};
    static const double FROM[] = {0, 30, 50, 70, 80, 100};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        assert_string_equal(fragmentation_risk(FROM[i]), NAMES[i]);
        assert_string_equal(fragmentation_risk(FROM[i + 1] - 0.01), NAMES[i]);
    }
    assert_true(fragmentation_is_alarming(50, 64 * MIB));
    assert_false(fragmentation_is_alarming(49.9, 1000 * MIB));
    assert_false(fragmentation_is_alarming(100, 64 * MIB - 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layout_worked_by_hand_gives_each_figure),
        cmocka_unit_test(a_checkerboard_scores_high_and_critical_if_no_request_fits),
        cmocka_unit_test(a_packed_pool_scores_nothing_however_much_is_left),
        cmocka_unit_test(crumbs_between_packed_blocks_are_a_minimal_risk),
        cmocka_unit_test(an_empty_arena_has_no_score),
        cmocka_unit_test(the_classic_score_is_gpusnoops),
        cmocka_unit_test(risks_and_alarms_begin_at_their_thresholds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
