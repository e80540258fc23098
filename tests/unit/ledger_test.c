#include "model/ledger.h"

#include "base/clock.h"
#include "base/units.h"
#include "unit.h"

enum { ADDRESSES = 200, SITES = 5, PAGE = 4096 };

static struct ledger_site *site_of(struct ledger *ledger, int stack)
{
    return ledger_site(ledger, (struct site_key){stack});
}

/* The plain twin: who owns each address, and a copy of all sites at each new peak. */
struct plain {
    int64_t bytes[ADDRESSES], live[SITES], at_peak[SITES], total, peak;
    int site[ADDRESSES];
};

static void plain_set(struct plain *plain, int address, int site, int64_t bytes)
{
    plain->live[plain->site[address]] -= plain->bytes[address];
    plain->total += bytes - plain->bytes[address];
    plain->live[plain->site[address] = site] += plain->bytes[address] = bytes;
}

static void check(struct plain *plain, struct ledger *ledger)
{
    if (plain->total > plain->peak) {
        plain->peak = plain->total;
        memcpy(plain->at_peak, plain->live, sizeof plain->live);
    }
    assert_int_equal(ledger->live_bytes, plain->total);
    assert_int_equal(ledger->peak_bytes, plain->peak);
    for (int i = 0; i < SITES; i++) {
        assert_int_equal(site_of(ledger, i)->live_bytes, plain->live[i]);
        assert_int_equal(ledger_bytes_at_peak(ledger, site_of(ledger, i)), plain->at_peak[i]);
    }
}

static void blocks_agree_with_a_plain_table(void **state)
{
    struct plain plain = {0};
    struct ledger ledger;
    ledger_init(&ledger, 0);
    srandom(1);
    for (int time = 1; time < 20000; time++) {
        int address = (int)(random() % ADDRESSES), site = (int)(random() % SITES);
        int64_t bytes = random() % 2 ? 1 + random() % time : 0;
        if (bytes)
            ledger_add(&ledger, &(struct allocation){address, bytes, time, site_of(&ledger, site)});
        else
            assert_int_equal(ledger_remove(&ledger, address, time, 0),
                             plain.bytes[address] ? plain.bytes[address] : -1);
        plain_set(&plain, address, site, bytes);
        check(&plain, &ledger);
    }
    ledger_release(&ledger);
}

static void ranges_agree_with_a_table_of_pages(void **state)
{
    struct plain plain = {0};
    struct ledger ledger;
    ledger_init(&ledger, 0);
    srandom(2);
    for (int time = 1; time < 20000; time++) {
        int64_t first = random() % (ADDRESSES - 30), pages = 1 + random() % 30;
        int site = (int)(random() % SITES), maps = (int)(random() % 2);
        if (maps)
            ledger_add_range(&ledger,
                             &(struct allocation){first * PAGE, pages * PAGE, time, site_of(&ledger, site)});
        else
            ledger_remove_range(&ledger, first * PAGE, pages * PAGE, time, 0);
        for (int64_t page = first; page < first + pages; page++)
            plain_set(&plain, (int)page, site, maps ? PAGE : 0);
        check(&plain, &ledger);
    }
    ledger_release(&ledger);
}

static void a_late_free_spares_the_block_that_took_its_address(void **state)
{
    struct ledger ledger;
    ledger_init(&ledger, 0);
    ledger_add(&ledger, &(struct allocation){64, 10, 100, site_of(&ledger, 1)});
    ledger_add(&ledger, &(struct allocation){64, 20, 300, site_of(&ledger, 2)});
    ledger_remove(&ledger, 64, 400, 200);
    assert_int_equal(ledger.live_bytes, 20);
    assert_int_equal(ledger.totals.frees, 1);
    ledger_release(&ledger);
}

/* Whether a site whose live bytes follow the shape, over 0 to 1, is called a leak at the end. */
static bool is_leak(double (*shape)(double), int64_t run_ns, struct leak *leak)
{
    enum { STEPS = 5000 };
    struct ledger ledger;
    ledger_init(&ledger, 0);
    for (int64_t step = 1, blocks = 0; step <= STEPS; step++) {
        int64_t wanted = (int64_t)(shape((double)step / STEPS) * STEPS), time_ns = run_ns / STEPS * step;
        for (; blocks < wanted; blocks++)
            ledger_add(&ledger, &(struct allocation){blocks, KIB, time_ns, site_of(&ledger, 1)});
        while (blocks > wanted)
            ledger_remove(&ledger, --blocks, time_ns, 0);
        ledger_advance(&ledger, time_ns);
    }
    bool found = ledger_find_leak(&ledger, site_of(&ledger, 1), leak);
    ledger_release(&ledger);
    return found;
}

static double steady(double t)
{
    return t;
}

static double sawtooth(double t)
{
    return t * 7 - (int)(t * 7 - 0.001);
}

static double rising_sawtooth(double t)
{
    return t + (t * 200 - (int)(t * 200)) / 4;
}

static double levelling_off(double t)
{
    return t < 0.7 ? t : 0.7;
}

static double loaded_once(double t)
{
    return t > 0.9;
}

static double freed_at_the_end(double t)
{
    return t < 0.999 ? t : 0;
}

static void leaks_are_told_from_held_memory_in_seconds_and_in_days(void **state)
{
    for (int64_t run_ns = 2 * NS_PER_S; run_ns < NS_PER_S * 86400 * 4; run_ns += run_ns / 2) {
        struct leak leak;
        assert_true(is_leak(steady, run_ns, &leak));
        assert_float_equal(leak.bytes_per_second * (double)run_ns / 1e9 / (5000 * 1024), 1, 0.02);
        assert_true(is_leak(rising_sawtooth, run_ns, &leak));
        assert_false(is_leak(sawtooth, run_ns, &leak));
        assert_false(is_leak(levelling_off, run_ns, &leak));
        assert_false(is_leak(loaded_once, run_ns, &leak));
        assert_false(is_leak(freed_at_the_end, run_ns, &leak));
    }
}

/* (18 + 1) / (18 + 2) is 95%, which is not above it. */
static void nineteen_rises_in_a_row_are_the_fewest(void **state)
{
    int64_t floors[LEAK_WINDOWS] = {0};
    struct leak leak;
    for (int i = 0; i < 20; i++)
        floors[i] = i * MIB;
    assert_false(leak_find(floors, 19, NS_PER_S, 20 * MIB, &leak));
    assert_true(leak_find(floors, 20, NS_PER_S, 20 * MIB, &leak));
    assert_float_equal(leak.probability, 20.0 / 21, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_agree_with_a_plain_table),
        cmocka_unit_test(ranges_agree_with_a_table_of_pages),
        cmocka_unit_test(a_late_free_spares_the_block_that_took_its_address),
        cmocka_unit_test(leaks_are_told_from_held_memory_in_seconds_and_in_days),
        cmocka_unit_test(nineteen_rises_in_a_row_are_the_fewest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
