/* The sites of a comparison, from a table that the comparing code has never heard of. */
#include "unit.h"

#include "analysis/comparison_sites.h"
#include "analysis/repeats.h"

struct row {
    const struct frame *stack;
    int allocations, allocated_bytes, peak_bytes;
};

static void add_run(struct repeats *side, const struct row *rows, const char *weight)
{
    static const struct column columns[] = {
        {"stack", NULL, UNIT_NONE, RANK_ALWAYS},
        {"allocations", NULL, UNIT_COUNT, .is_weight = true},
        {"allocated_bytes", NULL, UNIT_BYTES, .is_weight = true},
        {"peak_bytes", NULL, UNIT_BYTES, .is_weight = true},
        {"total_ns", NULL, UNIT_NS, .is_weight = true},
    };
    AUTO(report) report = report_create(NULL);
    struct table *table = report_add_table(report, "pool_sites", NULL);
    table_add_columns(table, columns, COUNT_OF(columns));
    for (const struct row *row = rows; row->stack; row++) {
        const struct cell cells[] = {cell_stack(row->stack), cell_integer(row->allocations),
                                     cell_integer(row->allocated_bytes), cell_integer(row->peak_bytes),
                                     cell_integer(row->allocations)};
        table_add_cells(table, cells, COUNT_OF(cells));
    }
    sites_add_run(&side->sites, report, weight);
}

/* The first side runs twice, which must not change its means. */
static struct report *compare(const struct row *before, const struct row *after, const char *weight)
{
    AUTO(repeats) first = repeats_create("a");
    AUTO(repeats) other = repeats_create("b");
    add_run(first, before, weight);
    add_run(first, before, weight);
    add_run(other, after, weight);
    struct report *report = report_create(NULL);
    sites_compare(report, (struct repeats *[]){first, other}, 2);
    return report;
}

static void assert_row(const struct table *table, int row, const char *weight, int before, int after)
{
    assert_string_equal(table_get(table, row, "weight").text, weight);
    assert_int_equal(cell_number(table_get(table, row, "before")), before);
    assert_int_equal(cell_number(table_get(table, row, "after")), after);
}

static const struct frame PARSE = {.function = "parse"}, CACHE = {.function = "cache"};
static const struct row BEFORE[] = {{&PARSE, 10, 1000, 100}, {&CACHE, 1, 500, 200}, {0}};
static const struct row AFTER[] = {{&PARSE, 30, 3000, 100}, {&CACHE, 1, 500, 500}, {0}};

static void text_leads_with_what_changed_by_the_first_weight_and_by_each_size(void **state)
{
    AUTO(report) report = compare(BEFORE, AFTER, NULL);
    const struct table *table = report_find_table(report, "comparison_sites");
    assert_int_equal(table_row_count(table), 6);
    assert_int_equal(table->rows_in_text, 3);
    assert_row(table, 0, "allocations", 10, 30);
    assert_row(table, 1, "allocated_bytes", 1000, 3000);
    assert_row(table, 2, "peak_bytes", 200, 500);
    assert_ptr_equal(table_get(table, 2, "stack").stack, &CACHE);
    assert_true(cell_number(table_get(table, 2, "share")) == 0.5);
}

static void a_chosen_weight_is_the_only_one(void **state)
{
    AUTO(report) report = compare(BEFORE, AFTER, "total_ns");
    const struct table *table = report_find_table(report, "comparison_sites");
    assert_int_equal(table_row_count(table), 2);
    assert_row(table, 0, "total_ns", 10, 30);
}

static void nameless_frames_match_by_address_in_one_build_and_by_module_across_builds(void **state)
{
    static const struct frame low = {.module = "/a/lib.so", .build_id = "01", .address = 16},
                              high = {.module = "/a/lib.so", .build_id = "01", .address = 32},
                              rebuilt = {.module = "/b/lib.so", .build_id = "02", .address = 48};
    const struct row before[] = {{&low, 10}, {&high, 20}, {0}};
    AUTO(report) same = compare(before, (struct row[]){{&low, 10}, {&high, 50}, {0}}, NULL);
    assert_row(report_find_table(same, "comparison_sites"), 0, "allocations", 20, 50);
    AUTO(report) other = compare(before, (struct row[]){{&rebuilt, 60}, {0}}, NULL);
    assert_row(report_find_table(other, "comparison_sites"), 0, "allocations", 30, 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_leads_with_what_changed_by_the_first_weight_and_by_each_size),
        cmocka_unit_test(a_chosen_weight_is_the_only_one),
        cmocka_unit_test(nameless_frames_match_by_address_in_one_build_and_by_module_across_builds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
