#include "system/caches.h"

#include "collect/simulate/geometry.h"
#include "fake_root.h"

/* A NULL figure is a file that the kernel leaves out. */
static void put_cache(int index, const char *level, const char *type, const char *size, const char *ways,
                      const char *line)
{
    const char *const files[][2] = {{"level", level},
                                    {"type", type},
                                    {"size", size},
                                    {"ways_of_associativity", ways},
                                    {"coherency_line_size", line}};
    put_file("2-3", "/sys/devices/system/cpu/online");
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i][1])
            put_file(files[i][1], "/sys/devices/system/cpu/cpu2/cache/index%d/%s", index, files[i][0]);
}

static void assert_level(const struct simulate_settings *settings, enum level_id level, const char *expected)
{
    struct caches machine = caches_read();
    struct geometry geometry;
    assert_true(geometry_choose(settings, &machine, &geometry));
    AUTO_FREE char *text = geometry_describe(&geometry, level);
    assert_string_equal(text, expected);
}

static const struct simulate_settings NO_FLAGS = {0};

static void geometry_comes_from_the_first_online_cpu(void **state)
{
    put_cache(0, "1", "Data", "48K", "12", "64");
    put_cache(1, "1", "Instruction", "32K", "8", "64");
    put_cache(2, "2", "Unified", "1280K", "20", "64");
    put_cache(3, "3", "Unified", "107520K", "15", "64");
    put_cache(4, "4", "Unified", "131072K", "16", "64");
    assert_level(&NO_FLAGS, LEVEL_L1D, "L1D of 48 KiB, 12-way, 64-byte lines");
    assert_level(&NO_FLAGS, LEVEL_L2, "L2 of 1280 KiB, 20-way, 64-byte lines");
    assert_level(&NO_FLAGS, LEVEL_LLC, "LLC of 105 MiB, 15-way, 64-byte lines");
}

static void a_second_level_that_is_the_last_is_the_llc(void **state)
{
    put_cache(0, "1", "Data", "128K", "8", "128");
    put_cache(1, "2", "Unified", "12288K", "12", "128");
    assert_int_equal(caches_read().l2.entries, 0);
    assert_level(&NO_FLAGS, LEVEL_LLC, "LLC of 12 MiB, 12-way, 128-byte lines");
}

static void what_sysfs_does_not_tell_is_marked_as_assumed(void **state)
{
    assert_level(&NO_FLAGS, LEVEL_L2, "assumed L2 of 1 MiB, 16-way, 64-byte lines");
    assert_true(caches_read().dtlb.is_assumed && caches_read().stlb.is_assumed);
    put_cache(0, "1", "Data", NULL, NULL, NULL);
    put_cache(1, "2", "Unified", "512K", "8", "64");
    put_cache(2, "3", "Unified", "8192K", "0", "64");
    assert_level(&NO_FLAGS, LEVEL_L1D, "assumed L1D of 32 KiB, 8-way, 64-byte lines");
    assert_level(&NO_FLAGS, LEVEL_L2, "L2 of 512 KiB, 8-way, 64-byte lines");
    assert_level(&NO_FLAGS, LEVEL_LLC, "assumed LLC of 8 MiB, 16-way, 64-byte lines");
}

static void an_assumed_level_takes_the_line_size_before_it(void **state)
{
    put_cache(0, "1", "Data", "64K", "4", "256");
    assert_level(&NO_FLAGS, LEVEL_LLC, "assumed LLC of 32 MiB, 16-way, 256-byte lines");
}

static void a_flag_replaces_its_level(void **state)
{
    assert_level(&(struct simulate_settings){.llc = "1.5M,12,128"}, LEVEL_LLC,
                 "LLC of 1536 KiB, 12-way, 128-byte lines");
}

static void bad_geometry_names_its_flag_and_cause(void **state)
{
    static const struct {
        struct simulate_settings settings;
        const char *message;
    } cases[] = {
        {{.l1d = "32K"}, "--l1d 32K: give SIZE,WAYS,LINE"},
        {{.l1d = "32K,8,64,1"}, "give SIZE,WAYS,LINE"},
        {{.l1d = "32K,0,64"}, "--l1d 32K,0,64: "},
        {{.l1d = "32K,8,16"}, "--l1d 32K,8,16: "},
        {{.l1d = "48K,8,96"}, "power of two"},
        {{.l1d = "32K,8,128"}, "Give --l2 too"},
        {{.l2 = "big,8,64"}, "--l2 big,8,64: "},
        {{.llc = "32K,12,64"}, "multiple of ways times line size, 768 bytes"},
        {{.llc = "1024G,16,64"}, "at most"},
        {{.dtlb = "64"}, "--dtlb 64: give ENTRIES,WAYS"},
        {{.stlb = "100,8"}, "multiple of the ways"},
    };
    struct caches machine = caches_read();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct geometry geometry;
        assert_false(geometry_choose(&cases[i].settings, &machine, &geometry));
        assert_int_equal(error_kind(), ERROR_USAGE);
        assert_error_has(cases[i].message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_fake_root(geometry_comes_from_the_first_online_cpu),
        cmocka_unit_test_in_fake_root(a_second_level_that_is_the_last_is_the_llc),
        cmocka_unit_test_in_fake_root(what_sysfs_does_not_tell_is_marked_as_assumed),
        cmocka_unit_test_in_fake_root(an_assumed_level_takes_the_line_size_before_it),
        cmocka_unit_test_in_fake_root(a_flag_replaces_its_level),
        cmocka_unit_test_in_fake_root(bad_geometry_names_its_flag_and_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
