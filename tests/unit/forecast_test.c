#include "unit.h"

#include "model/forecast.h"

enum { COUNT = 64, WINDOW = 16, HORIZON = 8, SERIES = 500 };

static void a_parabola_gives_the_errors_worked_by_hand(void **state)
{
    /* The line through three squares that end at n² gives (n + 1)² - 10/3 next. The last value misses by
     * 2n + 1, for n from 2 to 9. */
    static const double squares[] = {0, 1, 4, 9, 16, 25, 36, 49, 64, 81, 100};
    struct forecast forecast;
    assert_true(forecast_make(squares, 11, 3, 1, &forecast));
    assert_true(forecast.is_trend);
    assert_float_equal(forecast.trend_error, 3.3333, 1e-3);
    assert_float_equal(forecast.same_error, 12, 1e-3);
    assert_float_equal(forecast.value, 117.6667, 1e-3);
    assert_float_equal(forecast.low, 114.3333, 1e-3);
    assert_float_equal(forecast.high, 121, 1e-3);
    assert_false(forecast_make(squares, 10, 3, 1, &forecast));
}

static void a_level_or_one_step_stays_the_same_as_now(void **state)
{
    for (int step = 0; step < COUNT - HORIZON; step += 5) {
        double values[COUNT];
        for (int i = 0; i < COUNT; i++)
            values[i] = i < step ? 1e9 : 7e10;
        struct forecast forecast;
        assert_true(forecast_make(values, COUNT, WINDOW, HORIZON, &forecast));
        assert_false(forecast.is_trend);
        assert_true(forecast.value == 7e10);
    }
}

static double noise(unsigned *seed)
{
    return (double)rand_r(seed) / RAND_MAX - 0.5;
}

static void a_noisy_rise_is_followed_and_its_band_mostly_holds(void **state)
{
    unsigned seed = 1;
    int held = 0;
    for (int series = 0; series < SERIES; series++) {
        double values[COUNT + HORIZON];
        for (int i = 0; i < COUNT + HORIZON; i++)
            values[i] = 3 * i + 10 * noise(&seed);
        struct forecast forecast;
        assert_true(forecast_make(values, COUNT, WINDOW, HORIZON, &forecast) && forecast.is_trend);
        double came = values[COUNT - 1 + HORIZON];
        held += forecast.low <= came && came <= forecast.high;
    }
    assert_in_range(held, SERIES * 80 / 100, SERIES * 95 / 100);
}

static void a_random_walk_is_seldom_taken_for_a_trend(void **state)
{
    unsigned seed = 2;
    int trends = 0;
    for (int series = 0; series < SERIES; series++) {
        double values[COUNT] = {0};
        for (int i = 1; i < COUNT; i++)
            values[i] = values[i - 1] + noise(&seed);
        struct forecast forecast;
        assert_true(forecast_make(values, COUNT, WINDOW, HORIZON, &forecast));
        trends += forecast.is_trend;
    }
    assert_in_range(trends, 0, SERIES * 15 / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_parabola_gives_the_errors_worked_by_hand),
        cmocka_unit_test(a_level_or_one_step_stays_the_same_as_now),
        cmocka_unit_test(a_noisy_rise_is_followed_and_its_band_mostly_holds),
        cmocka_unit_test(a_random_walk_is_seldom_taken_for_a_trend),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
