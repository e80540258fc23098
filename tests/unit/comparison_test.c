/* How often a comparison is wrong, on seeded random runs whose true difference is known. */
#include "unit.h"

#include "analysis/comparison.h"
#include "base/array.h"

#include <math.h>

enum { TRIALS = 400, RUNS = 10 };

struct scene {
    double load;        /* what times are multiplied by from the middle of the runs on */
    double more_faults; /* on the second side */
    double more_time;
    bool apart; /* the sides do not run in turns */
    int first_runs;
};

static unsigned short seed[3];

static double normal(void)
{
    return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

static void set(struct repeats *side, const char *name, enum unit unit, double value)
{
    repeats_set(side, (struct column){name, NULL, unit}, (struct source){SOURCE_MEASURED}, round(value));
}

/* Twelve metrics that vary on their own, which is the worst case for false alarms: long-tailed times, counts
 * with wide noise, a rare event, and faults that hardly vary. */
static void add_run(struct repeats *side, double time, double faults)
{
    repeats_begin_run(side);
    set(side, WALL_TIME, UNIT_NS, 1e8 * time * exp(0.1 * normal()) * (erand48(seed) < 0.05 ? 3 : 1));
    set(side, "cpu_ns", UNIT_NS, 1e8 * time * exp(0.02 * normal()));
    set(side, "minor_faults", UNIT_COUNT, 1000 * faults + 3 * normal());
    set(side, "context_switches", UNIT_COUNT, 1 + (erand48(seed) < 0.5));
    for (char name[] = "event_a"; name[6] < 'a' + 8; name[6]++)
        set(side, name, UNIT_COUNT, 1e6 * exp(0.2 * normal()));
}

static struct report *run_trial(const struct scene *scene)
{
    struct comparison comparison = {0};
    for (int side = 0; side < 2; side++) {
        arrput(comparison.sides, repeats_create("side"));
        comparison.sides[side]->interleaved = !scene->apart;
    }
    int load_starts = RUNS - 2 + (int)(erand48(seed) * 5);
    for (int turn = 0; turn < 2 * RUNS; turn++) {
        int side = (turn + turn / 2) % 2;
        if (side || !scene->first_runs || comparison.sides[0]->runs < scene->first_runs)
            add_run(comparison.sides[side],
                    (turn >= load_starts ? 1 + scene->load : 1) * (1 + side * scene->more_time),
                    1 + side * scene->more_faults);
    }
    struct report *report = comparison_report(&comparison);
    comparison_release(&comparison);
    return report;
}

/* The trials in which that metric, or else any, has a verdict other than "no difference". */
static int count_verdicts(struct scene scene, const char *metric)
{
    memcpy(seed, (unsigned short[]){1, 2, 3}, sizeof seed);
    int found = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        AUTO(report) report = run_trial(&scene);
        const struct table *table = report_find_table(report, "comparison");
        assert_int_equal(table_row_count(table), 12);
        bool differs = false;
        for (int row = 0; row < table_row_count(table); row++)
            differs |= (!metric || !strcmp(table_get(table, row, "metric").text, metric)) &&
                       strcmp(table_get(table, row, "verdict").text, "no difference") != 0;
        found += differs;
    }
    return found;
}

static void equal_sides_differ_in_at_most_one_trial_of_twenty(void **state)
{
    assert_in_range(count_verdicts((struct scene){0}, NULL), 0, TRIALS / 20);
    assert_in_range(count_verdicts((struct scene){.apart = true}, NULL), 0, TRIALS / 20);
}

static void a_load_that_starts_halfway_raises_no_more_alarms(void **state)
{
    assert_in_range(count_verdicts((struct scene){.load = 1}, NULL), 0, TRIALS / 20);
}

static void ten_percent_more_faults_are_always_found(void **state)
{
    assert_int_equal(count_verdicts((struct scene){.load = 1, .more_faults = 0.1}, "minor_faults"), TRIALS);
    assert_int_equal(count_verdicts((struct scene){.more_faults = 0.1, .first_runs = 1}, "minor_faults"),
                     TRIALS);
}

static void a_sure_change_below_one_percent_is_no_difference(void **state)
{
    assert_int_equal(count_verdicts((struct scene){.more_faults = 0.005}, "minor_faults"), 0);
}

static void ten_percent_more_time_is_found_when_the_noise_is_two_percent(void **state)
{
    assert_in_range(count_verdicts((struct scene){.more_time = 0.1}, "cpu_ns"), TRIALS * 0.99, TRIALS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_sides_differ_in_at_most_one_trial_of_twenty),
        cmocka_unit_test(a_load_that_starts_halfway_raises_no_more_alarms),
        cmocka_unit_test(ten_percent_more_faults_are_always_found),
        cmocka_unit_test(a_sure_change_below_one_percent_is_no_difference),
        cmocka_unit_test(ten_percent_more_time_is_found_when_the_noise_is_two_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
