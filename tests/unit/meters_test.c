/* A task that ran for 1,000 ns, as perf reports it on each kind of core. */
#include "collect/inherit/meters.h"

#include "unit.h"

static const struct meter EVERYWHERE = {USAGE_KINDS, .covers_all = true}, ON_ONE_KIND = {USAGE_KINDS};

static void assert_tally(struct tally found, struct tally expected)
{
    assert_memory_equal(&found, &expected, sizeof expected);
}

static void time_on_the_other_kind_of_core_is_not_multiplexing(void **state)
{
    struct tally big = {900, 1000, 300}, little = {700, 1000, 700};
    assert_tally(meter_finish(&EVERYWHERE, meter_join(big, little), 1000), (struct tally){1600, 1000, 1000});
}

static void a_multiplexed_count_stays_unscaled_and_keeps_its_times(void **state)
{
    struct tally big = {450, 1000, 150}, little = {350, 1000, 350};
    assert_tally(meter_finish(&EVERYWHERE, meter_join(big, little), 1000), (struct tally){800, 1000, 500});
}

static void a_time_enabled_that_went_astray_scales_nothing(void **state)
{
    struct tally on_one_cpu = {900, 1280, 300}, on_another = {700, 1000, 700};
    assert_tally(meter_finish(&EVERYWHERE, meter_join(on_one_cpu, on_another), 1000),
                 (struct tally){1600, 1000, 1000});
}

static void an_event_of_one_kind_of_core_is_not_scaled_to_the_other(void **state)
{
    assert_tally(meter_finish(&ON_ONE_KIND, (struct tally){900, 1000, 300}, 1000), (struct tally){900, 0, 0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_on_the_other_kind_of_core_is_not_multiplexing),
        cmocka_unit_test(a_multiplexed_count_stays_unscaled_and_keeps_its_times),
        cmocka_unit_test(a_time_enabled_that_went_astray_scales_nothing),
        cmocka_unit_test(an_event_of_one_kind_of_core_is_not_scaled_to_the_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
