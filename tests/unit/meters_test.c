/* Tasks that ran for 1,000 ns, as perf reports them on two CPUs or kinds of core. */
#include "collect/inherit/meters.h"

#include "base/array.h"
#include "unit.h"

static struct tally total_of(struct meter *meter, struct tally first, struct tally second)
{
    AUTO_ARRAY struct tally *parts = NULL;
    arrput(parts, first);
    arrput(parts, second);
    return meter_total(meter, parts);
}

static void assert_tally(struct tally found, uint64_t value, uint64_t enabled_ns, uint64_t running_ns)
{
    const struct tally expected = {value, enabled_ns, running_ns};
    assert_memory_equal(&found, &expected, sizeof expected);
}

static void time_on_the_other_kind_of_core_is_not_multiplexing(void **state)
{
    struct meter meter = {USAGE_KINDS, .covers_all = true};
    assert_tally(total_of(&meter, (struct tally){900, 1000, 300}, (struct tally){700, 1000, 700}), 1600, 1000,
                 1000);
}

static void neither_a_later_reading_nor_a_clock_that_differs_is_multiplexing(void **state)
{
    struct meter meter = {USAGE_KINDS, .covers_all = true};
    assert_tally(total_of(&meter, (struct tally){900, 1000, 300}, (struct tally){700, 1050, 700}), 1600, 1000,
                 1000);
    assert_tally(meter_with_times(&meter, (struct tally){800, 1280, 500}, 520), 800, 500, 500);
}

static void a_multiplexed_count_stays_unscaled_and_keeps_its_times(void **state)
{
    struct meter meter = {USAGE_KINDS, .covers_all = true};
    assert_tally(total_of(&meter, (struct tally){450, 1000, 150}, (struct tally){350, 1000, 350}), 800, 1000,
                 500);
    assert_tally(meter_with_times(&meter, (struct tally){400, 1280, 250}, 500), 400, 500, 250);
}

static void an_event_of_some_cores_is_not_scaled_to_the_others(void **state)
{
    struct meter meter = {USAGE_KINDS, .covers_all = false};
    assert_tally(total_of(&meter, (struct tally){900, 1000, 300}, (struct tally){0, 1000, 0}), 900, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_on_the_other_kind_of_core_is_not_multiplexing),
        cmocka_unit_test(neither_a_later_reading_nor_a_clock_that_differs_is_multiplexing),
        cmocka_unit_test(a_multiplexed_count_stays_unscaled_and_keeps_its_times),
        cmocka_unit_test(an_event_of_some_cores_is_not_scaled_to_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
