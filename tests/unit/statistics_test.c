#include "unit.h"

#include "model/statistics.h"

#include <math.h>

#define assert_near(value, expected, margin) assert_true(fabs((value) - (expected)) <= (margin))

/* Student's "extra hours of sleep" (Biometrika, 1908), which is R's data set `sleep`. */
enum { PATIENTS = 10 };
static const double FIRST_DRUG[PATIENTS] = {0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0};
static const double SECOND_DRUG[PATIENTS] = {1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4};

/* Eight hours are added to make it a quantity with a ratio, which changes no difference. */
static struct estimate mean_of(const double *values)
{
    struct summary summary = statistics_summarise(values, PATIENTS);
    return (struct estimate){8 + summary.mean, summary.variance / PATIENTS, PATIENTS - 1};
}

static void critical_values_are_those_of_the_t_table(void **state)
{
    static const double table[][3] = {{0.05, 1, 12.706},  {0.01, 1, 63.657}, {0.05, 2, 4.303},
                                      {0.001, 2, 31.599}, {0.002, 5, 5.893}, {0.05, 9, 2.262},
                                      {0.001, 9, 4.781},  {0.01, 30, 2.750}, {0.05, 100, 1.984},
                                      {0.20, 15, 1.341},  {0.05, 1e5, 1.960}};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++)
        assert_near(statistics_t_critical(table[i][0], table[i][1]), table[i][2], 0.0005);
}

/* NIST's reference data set NumAcc4, whose certified mean and deviation are exact. */
static void a_small_spread_around_a_large_mean_is_kept(void **state)
{
    double values[1001] = {10000000.2};
    for (int i = 1; i < 1001; i++)
        values[i] = i % 2 ? 10000000.1 : 10000000.3;
    struct summary summary = statistics_summarise(values, 1001);
    assert_near(summary.mean, 10000000.2, 1e-6);
    assert_near(sqrt(summary.variance), 0.1, 1e-7);
}

/* R gives t = 4.0621 and p = 0.002833. At that t, the interval of the ratio just reaches 1. */
static void the_paired_interval_agrees_with_students_example(void **state)
{
    double covariance = statistics_covariance(FIRST_DRUG, SECOND_DRUG, PATIENTS) / PATIENTS;
    assert_near(statistics_t_critical(0.002833, 9), 4.0621, 0.0002);
    assert_near(statistics_ratio_interval(mean_of(FIRST_DRUG), mean_of(SECOND_DRUG), covariance, 4.0621).low,
                1, 0.001);
}

/* R gives t = 1.8608, 17.776 degrees of freedom and p = 0.07939. */
static void the_unpaired_interval_agrees_with_welchs_test_of_it(void **state)
{
    struct estimate first = mean_of(FIRST_DRUG), second = mean_of(SECOND_DRUG);
    assert_near(statistics_welch_degrees(first, second), 17.776, 0.001);
    assert_near(statistics_t_critical(0.07939, 17.776), 1.8608, 0.0001);
    assert_near(statistics_ratio_interval(first, second, 0, 1.8608).low, 1, 0.001);
    assert_near(statistics_ratio_interval(second, first, 0, 1.8608).high, 1, 0.001);
}

static void a_denominator_that_may_be_zero_leaves_no_upper_bound(void **state)
{
    struct interval interval =
        statistics_ratio_interval((struct estimate){1, 1}, (struct estimate){100, 0}, 0, 3);
    assert_near(interval.low, 25, 1e-9); /* 100 / (1 + 3) */
    assert_true(isinf(interval.high));
}

static void unknown_values_are_left_out_and_one_value_has_no_spread(void **state)
{
    struct summary summary = statistics_summarise((double[]){NAN, 7, NAN}, 3);
    assert_true(summary.count == 1 && summary.mean == 7 && isnan(summary.variance));
    assert_true(statistics_median((double[]){4, NAN, 1, 2, 9}, 5) == 3);
}

/* The median is 2.45 and the median distance from it 0.15, so the last two score 25.9 and 26.3. */
static void outliers_are_found_by_their_modified_z_score(void **state)
{
    static const double values[] = {2.1, 2.6, 2.4, 2.5, 2.3, 2.1, 2.3, 2.6, 8.2, 8.3};
    assert_int_equal(statistics_count_outliers(values, 10, 3.5, 0), 2);
    assert_int_equal(statistics_count_outliers(values, 10, 26, 0), 1);
    assert_int_equal(statistics_count_outliers((double[]){100, 100, 100, 105, 120}, 5, 3.5, 0.1), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_are_those_of_the_t_table),
        cmocka_unit_test(a_small_spread_around_a_large_mean_is_kept),
        cmocka_unit_test(the_paired_interval_agrees_with_students_example),
        cmocka_unit_test(the_unpaired_interval_agrees_with_welchs_test_of_it),
        cmocka_unit_test(a_denominator_that_may_be_zero_leaves_no_upper_bound),
        cmocka_unit_test(unknown_values_are_left_out_and_one_value_has_no_spread),
        cmocka_unit_test(outliers_are_found_by_their_modified_z_score),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
