/* The demo says only what its numbers show. */
#include "analysis/demo.h"

#include "base/array.h"
#include "base/text.h"
#include "unit.h"

enum { NOT_COUNTED = -1 };

/* Misses in 1,000 accesses. Of these, 10, 5 and 1 belong to the preparation. */
static struct demo_walk walk(double access_ns, int l1d, int llc, int tlb)
{
    const char *const names[] = {"l1d_load_misses", "llc_load_misses", "dtlb_load_misses"};
    const int misses[] = {l1d, llc, tlb};
    struct report *counts = report_create("stat");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        bool counted = misses[i] != NOT_COUNTED;
        table_add_field(counts->totals, (struct column){names[i]},
                        counted ? cell_integer(misses[i]) : cell_null());
        report_set_source(counts, names[i],
                          counted ? (struct source){SOURCE_MEASURED}
                                  : (struct source){SOURCE_UNAVAILABLE, .reason = "no such event"});
    }
    return (struct demo_walk){"walk", access_ns, counts};
}

static char *explanation(struct demo demo)
{
    demo.accesses = 1000;
    demo.stride_bytes = 64;
    AUTO(report) preparation = walk(0, 10, 5, 1).counts;
    demo.preparation = preparation;
    demo.invocation = "memgazer";
    AUTO(report) report = demo_explain(&demo);
    char *text = NULL;
    ARRAY_EACH(note, report->notes)
        text_append(&text, "%s\n", *note);
    for (int order = 0; order < DEMO_ORDER_COUNT; order++)
        report_free(demo.walks[order].counts);
    return text;
}

static void an_array_beyond_the_caches_shows_the_prefetcher_and_the_tlb(void **state)
{
    AUTO_FREE char *text = explanation(
        (struct demo){.walks = {walk(0.5, 135, 7, 3), walk(2, 1010, 25, 17), walk(10, 1009, 705, 881)}});
    assert_non_null(strstr(text, "1 in 8 missed"));
    assert_non_null(strstr(text, "64 bytes took 4.0 times as long"));
    assert_non_null(strstr(text, "steady step, so only 2.0% missed"));
    assert_non_null(strstr(text, "took 20.0 times as long"));
    assert_non_null(strstr(text, "70.0% waited for main memory"));
    assert_non_null(strstr(text, "88.0% had to walk"));
    assert_non_null(strstr(text, "memgazer stat -- ls\n"));
}

static void an_array_in_the_caches_blames_neither_memory_nor_the_tlb(void **state)
{
    AUTO_FREE char *text = explanation((struct demo){
        .walks = {walk(1, 0, 0, 0), walk(1.1, 0, 0, 0), walk(0.5, 0, 0, 0)}, .no_pmu = "no PMU"});
    assert_non_null(strstr(text, "took about as long"));
    assert_non_null(strstr(text, "took less time"));
    assert_non_null(strstr(text, "larger --size"));
    assert_null(strstr(text, "main memory"));
    assert_null(strstr(text, "steady step"));
    assert_null(strstr(text, "TLB"));
    assert_non_null(strstr(text, "stat --simulate -- ls\n"));
}

static void a_level_that_is_not_counted_is_named_and_not_explained(void **state)
{
    AUTO_FREE char *text =
        explanation((struct demo){.walks = {walk(1, 125, NOT_COUNTED, 2), walk(4, 1000, NOT_COUNTED, 16),
                                            walk(9, 999, NOT_COUNTED, 880)}});
    assert_non_null(strstr(text, "no count of last-level misses: no such event"));
    assert_null(strstr(text, "main memory"));
    assert_null(strstr(text, "larger --size"));
}

static void without_counts_the_times_come_with_the_remedy(void **state)
{
    AUTO_FREE char *text = explanation((struct demo){
        .walks = {{"a", 1}, {"b", 3}, {"c", 9}}, .no_pmu = "no PMU", .no_simulator = "install Valgrind"});
    assert_non_null(strstr(text, "9.0 times as long"));
    assert_non_null(strstr(text, "install Valgrind"));
    assert_null(strstr(text, "%"));
    assert_non_null(strstr(text, "memgazer stat -- ls\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_beyond_the_caches_shows_the_prefetcher_and_the_tlb),
        cmocka_unit_test(an_array_in_the_caches_blames_neither_memory_nor_the_tlb),
        cmocka_unit_test(a_level_that_is_not_counted_is_named_and_not_explained),
        cmocka_unit_test(without_counts_the_times_come_with_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
