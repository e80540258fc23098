#include "base/units.h"

#include "base/alloc.h"
#include "unit.h"

static void sizes_are_powers_of_1024(void **state)
{
    static const struct {
        const char *text;
        int64_t bytes;
    } cases[] = {
        {"4096", 4096}, {"32K", 32768}, {"1.5m", 1572864}, {"64 MB", 67108864}, {"2GiB", 2147483648}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t bytes;
        assert_true(parse_size(cases[i].text, &bytes));
        assert_int_equal(bytes, cases[i].bytes);
    }
}

static void a_bare_duration_is_seconds(void **state)
{
    static const struct {
        const char *text;
        int64_t ns;
    } cases[] = {{"2", 2000000000}, {"0.25", 250000000}, {"500ms", 500000000}, {"1m", 60000000000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t ns;
        assert_true(parse_duration(cases[i].text, &ns));
        assert_int_equal(ns, cases[i].ns);
    }
}

static void what_is_no_quantity_is_a_usage_error(void **state)
{
    static const char *const texts[] = {"",     "0",   "-1", "inf",  "nan",
                                        "0x10", "1e3", "1x", "1..2", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        int64_t value;
        assert_false(parse_size(texts[i], &value));
        assert_false(parse_duration(texts[i], &value));
        assert_int_equal(error_kind(), ERROR_USAGE);
    }
}

static void a_decimal_comma_is_named_as_the_cause(void **state)
{
    int64_t ns;
    assert_false(parse_duration("0,5", &ns));
    assert_error_has("decimal mark");
}

static void quantities_keep_three_digits(void **state)
{
    assert_string_equal(format_quantity(2301, UNIT_COUNT).text, "2,301");
    assert_string_equal(format_quantity(12345678, UNIT_COUNT).text, "12.3 M");
    assert_string_equal(format_quantity(999999, UNIT_COUNT).text, "1.00 M");
    assert_string_equal(format_quantity(590000000, UNIT_NS).text, "590 ms");
    assert_string_equal(format_quantity(1610612736, UNIT_BYTES).text, "1.50 GiB");
    assert_string_equal(format_quantity(0.042, UNIT_SHARE).text, "4.2%");
    assert_string_equal(format_quantity(1e-7, UNIT_SHARE).text, "<0.01%");
    assert_string_equal(format_grouped(-123456).text, "-123,456");
    assert_string_equal(format_grouped(INT64_MIN).text, "-9,223,372,036,854,775,808");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024),
        cmocka_unit_test(a_bare_duration_is_seconds),
        cmocka_unit_test(what_is_no_quantity_is_a_usage_error),
        cmocka_unit_test(a_decimal_comma_is_named_as_the_cause),
        cmocka_unit_test(quantities_keep_three_digits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
