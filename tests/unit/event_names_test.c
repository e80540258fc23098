/* The expected types and configs are those of perf_event_open(2). */
#include "fake_pmus.h"

enum { FIRST_NAMED = METRIC_DTLB_LOAD_MISSES - METRIC_CYCLES + 1 };

static void put_skylake(void)
{
    put_x86("GenuineIntel", 6, 0x55);
    put_file("config:0-7,32-35", PMUS "cpu/format/event");
    put_file("config:8-15", PMUS "cpu/format/umask");
    put_file("config:23", PMUS "cpu/format/inv");
    put_file("config1:0-15", PMUS "cpu/format/ldlat");
    put_file("event=0xcd,umask=0x1,ldlat=3", PMUS "cpu/events/mem-loads");
    put_pmu("uncore_imc_0", 15, NULL);
    put_file("0", PMUS "uncore_imc_0/cpumask");
    put_file("316", "/sys/kernel/tracing/events/sched/sched_switch/id");
}

static bool try_names(const char *list, struct event **events)
{
    AUTO_STRINGS char **names = NULL;
    arrput(names, xstrdup(list));
    return try_plan("x86_64", (struct event_request){.names = names}, events);
}

static struct event *plan_names(const char *list)
{
    struct event *events = NULL;
    if (!try_names(list, &events))
        fail_msg("%s", error_message());
    return events;
}

static void names_become_the_kernels_codes_and_json_keys(void **state)
{
    static const struct {
        const char *text, *key;
        uint32_t type;
        uint64_t config, config1;
    } cases[] = {
        {"branch-misses", "branch_misses", 0, 5},
        {"ref-cycles", "ref_cycles", 0, 9},
        {"task-clock", "task_clock_ns", 1, 1},
        {"cs", "cs", 1, 3},
        {"minor-faults", "event_minor_faults", 1, 5},
        {"L1-dcache-stores", "l1_dcache_stores", 3, 0x100},
        {"iTLB-load-misses", "itlb_load_misses", 3, 0x10004},
        {"llc-prefetch-misses", "llc_prefetch_misses", 3, 0x10202},
        {"branch-load-misses", "branch_load_misses", 3, 0x10005},
        {"r412e", "r412e", 4, 0x412e},
        {"cpu/event=0xd1,umask=0x40,inv/", "cpu_event_0xd1_umask_0x40_inv", 4, 0x8040d1},
        {"cpu/event=0x1c2,name=wide/", "wide", 4, 0x1000000c2},
        {"cpu/name=pid,r11d0/", "event_pid", 4, 0x11d0},
        {"mem-loads", "mem_loads", 4, 0x01cd, 3},
        {"cpu/mem-loads,ldlat=30/", "cpu_mem_loads_ldlat_30", 4, 0x01cd, 30},
        {"sched:sched_switch", "sched_sched_switch", 2, 316},
    };
    put_skylake();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_EVENTS struct event *events = plan_names(cases[i].text);
        const struct perf_event_attr *attr = attr_on(events, FIRST_NAMED, 0);
        assert_string_equal(events[FIRST_NAMED].name, cases[i].key);
        assert_int_equal(attr->type, cases[i].type);
        assert_int_equal(attr->config, cases[i].config);
        assert_int_equal(attr->config1, cases[i].config1);
    }
}

static void modifiers_choose_user_space_or_the_kernel(void **state)
{
    static const bool excludes_user_and_kernel[][2] = {{false, true}, {true, false},  {false, false},
                                                       {true, false}, {false, false}, {false, true}};
    put_skylake();
    AUTO_EVENTS struct event *events =
        plan_names("branches,branches:k,branches:uk,cpu/event=1,umask=2/k,faults,faults:u");
    assert_int_equal(arrlen(events), FIRST_NAMED + COUNT_OF(excludes_user_and_kernel));
    for (int i = 0; i < (int)COUNT_OF(excludes_user_and_kernel); i++) {
        assert_int_equal(attr_on(events, FIRST_NAMED + i, 0)->exclude_user, excludes_user_and_kernel[i][0]);
        assert_int_equal(attr_on(events, FIRST_NAMED + i, 0)->exclude_kernel, excludes_user_and_kernel[i][1]);
    }
}

static void an_event_named_again_shares_its_counter_but_not_its_key(void **state)
{
    put_skylake();
    AUTO_EVENTS struct event *events = plan_names("cycles, cycles");
    assert_string_equal(events[FIRST_NAMED].name, "event_cycles");
    assert_string_equal(events[FIRST_NAMED + 1].name, "event_cycles_2");
    assert_int_equal(events[FIRST_NAMED].twin, 0);
    assert_int_equal(events[FIRST_NAMED + 1].twin, 0);
}

static void on_a_hybrid_a_name_counts_on_both_kinds_of_core_or_says_not(void **state)
{
    put_hybrid_intel(0x97);
    AUTO_EVENTS struct event *events = plan_names("branches,cpu_atom/r00c4/");
    assert_int_equal(attr_on(events, FIRST_NAMED, 0)->config, 0x400000004);
    assert_int_equal(attr_on(events, FIRST_NAMED, 7)->config, 0xa00000004);
    assert_null(events[FIRST_NAMED].source.note);
    assert_null(event_code_for(&events[FIRST_NAMED + 1], 0));
    assert_text_has(events[FIRST_NAMED + 1].source.note, "one kind of core");
}

static void without_a_pmu_a_hardware_name_is_unavailable_and_no_error(void **state)
{
    put_x86_without_pmu("GenuineIntel", 6, 0x55);
    AUTO_EVENTS struct event *events = plan_names("branches,cpu/event=0xd1/,faults");
    assert_string_equal(events[FIRST_NAMED].source.reason, "no PMU");
    assert_string_equal(events[FIRST_NAMED + 1].source.reason, "no PMU");
    assert_int_equal(events[FIRST_NAMED + 2].source.kind, SOURCE_MEASURED);
}

static void a_bad_name_is_a_usage_error_that_names_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"cylces", "no such event"},
        {"L1-dcache-load-", "no such event"},
        {"cycles,,branches", "empty name"},
        {"{cycles,branches}", "groups"},
        {"cycles:pp", "not a modifier"},
        {"cpu/event=0xd1", "closing slash"},
        {"cpu/evnt=1/", "no event or term 'evnt'"},
        {"cpu/../", "no event or term"},
        {"cpu/umask=0x100/", "does not fit its 8 bits"},
        {"cpu/event=x/", "needs a number"},
        {"gpu/event=1/", "no PMU 'gpu'"},
        {"uncore_imc_0/config=1/", "whole socket"},
        {"sched:nothing", "no such event or tracepoint"},
        {"r1,r2,r3,r4,r5,r6,r7,r8,r9,r10,r11,r12,r13,r14", "at most 13"},
    };
    put_skylake();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_EVENTS struct event *events = NULL;
        assert_false(try_names(cases[i][0], &events));
        assert_error_has(cases[i][1]);
        assert_int_equal(error_kind(), ERROR_USAGE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_fake_root(names_become_the_kernels_codes_and_json_keys),
        cmocka_unit_test_in_fake_root(modifiers_choose_user_space_or_the_kernel),
        cmocka_unit_test_in_fake_root(an_event_named_again_shares_its_counter_but_not_its_key),
        cmocka_unit_test_in_fake_root(on_a_hybrid_a_name_counts_on_both_kinds_of_core_or_says_not),
        cmocka_unit_test_in_fake_root(without_a_pmu_a_hardware_name_is_unavailable_and_no_error),
        cmocka_unit_test_in_fake_root(a_bad_name_is_a_usage_error_that_names_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
