/* The expected codes are those of Linux 6.12's drivers and of perf's event lists for each CPU. */
#include "fake_pmus.h"

struct code {
    uint32_t type;
    uint64_t config;
};

/* clang-format off */
#define RAW(config)       ((struct code){4, config})
#define ON(type, config)  ((struct code){type, config})
#define HW_CYCLES         ((struct code){0, 0})
#define HW_INSTRUCTIONS   ((struct code){0, 1})
#define CACHE_REFERENCES  ((struct code){0, 2})
#define CACHE_MISSES      ((struct code){0, 3})
#define L1D_READS         ((struct code){3, 0x00000})
#define L1D_READ_MISSES   ((struct code){3, 0x10000})
#define LLC_READS         ((struct code){3, 0x00002})
#define LLC_READ_MISSES   ((struct code){3, 0x10002})
#define DTLB_READS        ((struct code){3, 0x00003})
#define DTLB_READ_MISSES  ((struct code){3, 0x10003})
/* clang-format on */

static struct code aimed(struct code generic, uint64_t pmu_type)
{
    return (struct code){generic.type, generic.config | pmu_type << 32};
}

#define EVENT(metric) (&events[METRIC_##metric - METRIC_CYCLES])

#define assert_code_on(cpu, metric, expected)                                                                \
    do {                                                                                                     \
        const struct perf_event_attr *attr = attr_on(events, METRIC_##metric - METRIC_CYCLES, cpu);          \
        assert_int_equal(attr->type, (expected).type);                                                       \
        assert_int_equal(attr->config, (expected).config);                                                   \
    } while (0)
#define assert_code(metric, expected) assert_code_on(0, metric, expected)

#define assert_unavailable(metric, fragment)                                                                 \
    do {                                                                                                     \
        assert_int_equal(EVENT(metric)->source.kind, SOURCE_UNAVAILABLE);                                    \
        assert_null(EVENT(metric)->codes);                                                                   \
        assert_text_has(EVENT(metric)->source.reason, fragment);                                             \
        assert_non_null(EVENT(metric)->source.remedy);                                                       \
    } while (0)

static int count_counters(const struct event *events)
{
    int count = 0;
    ARRAY_EACH(event, events)
        count += event->codes != NULL;
    return count;
}

static void skylake_counts_retired_loads_at_every_level(void **state)
{
    static const int models[] = {0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        put_x86("GenuineIntel", 6, models[i]);
        AUTO_EVENTS struct event *events = plan("x86_64");
        assert_code(CYCLES, HW_CYCLES);
        assert_code(INSTRUCTIONS, HW_INSTRUCTIONS);
        assert_code(L1D_LOADS, RAW(0x81d0));
        assert_code(L1D_LOAD_MISSES, RAW(0x08d1));
        assert_code(LLC_LOADS, RAW(0x10d1));
        assert_code(LLC_LOAD_MISSES, RAW(0x20d1));
        assert_code(DTLB_LOADS, RAW(0x81d0));
        assert_code(DTLB_LOAD_MISSES, DTLB_READ_MISSES);
        assert_string_equal(EVENT(L1D_LOAD_MISSES)->source.event, "r08d1 (mem_load_retired.l1_miss)");
    }
}

/* The generic L1-dcache-load-misses changes its meaning between these two, and 0x08d1 does not. */
static void ice_lake_and_sapphire_rapids_agree_and_fit_their_counters(void **state)
{
    static const int models[] = {0x6a, 0x7e, 0x8c, 0x8f, 0xcf, 0xad};
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        put_x86("GenuineIntel", 6, models[i]);
        AUTO_EVENTS struct event *events = plan("x86_64");
        assert_code(L1D_LOADS, RAW(0x81d0));
        assert_code(L1D_LOAD_MISSES, RAW(0x08d1));
        assert_code(L2_LOAD_MISSES, RAW(0x10d1));
        assert_code(LLC_LOADS, CACHE_REFERENCES);
        assert_code(LLC_LOAD_MISSES, CACHE_MISSES);
        assert_code(DTLB_LOAD_MISSES, DTLB_READ_MISSES);
        assert_text_has(EVENT(LLC_LOADS)->source.note, "stores");
        assert_int_equal(count_counters(events), 2 + 4 + 2); /* fixed, confined to counters 0-3, free */
    }
}

static void an_unlisted_intel_core_gets_no_raw_codes(void **state)
{
    put_x86("GenuineIntel", 6, 0x3f); /* Haswell */
    AUTO_EVENTS struct event *events = plan("x86_64");
    assert_code(L1D_LOAD_MISSES, L1D_READ_MISSES);
    ARRAY_EACH(event, events)
        ARRAY_EACH(code, event->codes)
            assert_int_not_equal(code->attr.type, PERF_TYPE_RAW);
}

static void meteor_lake_has_codes_for_each_kind_of_core(void **state)
{
    put_hybrid_intel(0xaa);
    AUTO_EVENTS struct event *events = plan("x86_64");
    assert_code_on(3, CYCLES, aimed(HW_CYCLES, 4));
    assert_code_on(4, CYCLES, aimed(HW_CYCLES, ATOM_TYPE));
    assert_code_on(3, L1D_LOAD_MISSES, RAW(0x08d1));
    assert_code_on(4, L1D_LOAD_MISSES, ON(ATOM_TYPE, 0x40d1));
    assert_code_on(3, L2_LOAD_MISSES, RAW(0x10d1));
    assert_code_on(4, L2_LOAD_MISSES, ON(ATOM_TYPE, 0x80d1));
    assert_code_on(7, DTLB_LOAD_MISSES, aimed(DTLB_READ_MISSES, ATOM_TYPE));
    assert_text_has(EVENT(L1D_LOAD_MISSES)->source.event, "cpu_atom/r40d1/");
    assert_text_has(EVENT(L1D_LOAD_MISSES)->source.event, "cpu_core/r08d1/");
}

static void alder_lake_does_not_pass_the_p_cores_misses_for_the_whole(void **state)
{
    put_hybrid_intel(0x97);
    AUTO_EVENTS struct event *events = plan("x86_64");
    assert_code_on(0, L1D_LOADS, RAW(0x81d0));
    assert_code_on(7, L1D_LOADS, ON(ATOM_TYPE, 0x81d0));
    assert_code_on(7, LLC_LOAD_MISSES, aimed(CACHE_MISSES, ATOM_TYPE));
    assert_unavailable(L1D_LOAD_MISSES, "Gracemont");
}

static void alder_lake_with_its_e_cores_off_counts_misses(void **state)
{
    put_hybrid_intel(0x97);
    put_file("", PMUS "cpu_atom/cpus");
    AUTO_EVENTS struct event *events = plan("x86_64");
    assert_code(L1D_LOAD_MISSES, RAW(0x08d1));
}

static void each_zen_has_its_own_masks_for_demand_fills(void **state)
{
    static const struct {
        int family, model;
        uint64_t all, beyond_l2, beyond_l3;
    } cases[] = {
        {23, 0x31, 0x5b43, 0x5a43, 0x5843}, {23, 0x71, 0x5b43, 0x5a43, 0x5843}, /* Zen 2 */
        {25, 0x01, 0x5f43, 0x5e43, 0x5c43}, {25, 0x21, 0x5f43, 0x5e43, 0x5c43}, /* Zen 3 */
        {25, 0x44, 0x5f43, 0x5e43, 0x5c43}, {25, 0x50, 0x5f43, 0x5e43, 0x5c43},
        {25, 0x11, 0xff43, 0xde43, 0xdc43}, {25, 0x61, 0xff43, 0xde43, 0xdc43}, /* Zen 4 */
        {25, 0xa0, 0xff43, 0xde43, 0xdc43}, {26, 0x02, 0xff43, 0xde43, 0xdc43}, /* and Zen 5 */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_x86("AuthenticAMD", cases[i].family, cases[i].model);
        AUTO_EVENTS struct event *events = plan("x86_64");
        assert_code(L1D_LOADS, RAW(0x0129));
        assert_code(L1D_LOAD_MISSES, RAW(cases[i].all));
        assert_code(LLC_LOADS, RAW(cases[i].beyond_l2));
        assert_code(LLC_LOAD_MISSES, RAW(cases[i].beyond_l3));
        assert_code(DTLB_LOADS, RAW(0x0129)); /* the generic event counts first-level TLB misses */
        assert_code(DTLB_LOAD_MISSES, DTLB_READ_MISSES);
    }
}

/* There, cache-references and cache-misses count the L2, or are K7's codes. */
static void zen_1_and_hygon_have_no_last_level_events(void **state)
{
    static const struct {
        const char *vendor;
        int family, model;
    } cases[] = {{"AuthenticAMD", 23, 0x01}, {"AuthenticAMD", 23, 0x2f}, {"HygonGenuine", 24, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_x86(cases[i].vendor, cases[i].family, cases[i].model);
        AUTO_EVENTS struct event *events = plan("x86_64");
        assert_code(L1D_LOADS, L1D_READS);
        assert_code(DTLB_LOADS, L1D_READS);
        assert_text_has(EVENT(L1D_LOAD_MISSES)->source.note, "prefetches");
        assert_unavailable(LLC_LOADS, "no event");
        assert_unavailable(LLC_LOAD_MISSES, "no event");
        assert_text_has(EVENT(LLC_LOADS)->source.remedy, "--simulate");
    }
}

static void zhaoxin_avoids_the_llc_events_that_its_driver_refuses(void **state)
{
    static const char *const vendors[] = {"CentaurHauls", "  Shanghai  "};
    for (size_t i = 0; i < COUNT_OF(vendors); i++) {
        put_x86(vendors[i], 7, 0x3b);
        AUTO_EVENTS struct event *events = plan("x86_64");
        assert_code(L1D_LOAD_MISSES, L1D_READ_MISSES);
        assert_code(LLC_LOADS, CACHE_REFERENCES);
        assert_code(LLC_LOAD_MISSES, CACHE_MISSES);
    }
}

/* The PMU lists those of the architecture's common events that are not in `lacks`. */
static void put_arm_pmu(const char *name, int type, const char *cpus, const char *lacks)
{
    static const char *const aliases[][2] = {
        {"l1d_cache_refill", "event=0x0003"}, {"l1d_cache", "event=0x0004"},
        {"l1d_tlb_refill", "event=0x0005"},   {"inst_retired", "event=0x0008"},
        {"cpu_cycles", "event=0x0011"},       {"l3d_cache_refill", "event=0x002a"},
        {"l3d_cache", "event=0x002b"},        {"l2d_tlb_refill", "event=0x002d"},
        {"dtlb_walk", "event=0x0034"},        {"ll_cache_rd", "event=0x0036"},
        {"ll_cache_miss_rd", "event=0x0037"},
    };
    put_pmu(name, type, cpus);
    put_file("config:0-15", PMUS "%s/format/event", name);
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (!strstr(lacks, aliases[i][0]))
            put_file(aliases[i][1], PMUS "%s/events/%s", name, aliases[i][0]);
}

static void neoverse_counts_page_walks_and_the_real_last_level(void **state)
{
    put_machine("processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c");
    put_arm_pmu("armv8_pmuv3_0", BIG_TYPE, "0-7", "");
    AUTO_EVENTS struct event *events = plan("aarch64");
    assert_code(INSTRUCTIONS, ON(BIG_TYPE, 0x08));
    assert_code(L1D_LOADS, ON(BIG_TYPE, 0x04));
    assert_code(L1D_LOAD_MISSES, ON(BIG_TYPE, 0x03));
    assert_code(LLC_LOADS, ON(BIG_TYPE, 0x36));
    assert_code(LLC_LOAD_MISSES, ON(BIG_TYPE, 0x37));
    assert_code(DTLB_LOAD_MISSES, ON(BIG_TYPE, 0x34));
    assert_text_has(EVENT(L1D_LOADS)->source.note, "stores");
}

static void big_little_takes_what_each_kind_of_core_has(void **state)
{
    put_machine("processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd05");
    put_arm_pmu("armv8_cortex_a55", LITTLE_TYPE, "0-5", "dtlb_walk");
    put_arm_pmu("armv8_cortex_a76", BIG_TYPE, "6-7", "");
    AUTO_EVENTS struct event *events = plan("aarch64");
    assert_code_on(5, CYCLES, ON(LITTLE_TYPE, 0x11));
    assert_code_on(6, CYCLES, ON(BIG_TYPE, 0x11));
    assert_code_on(5, DTLB_LOAD_MISSES, ON(LITTLE_TYPE, 0x2d));
    assert_code_on(6, DTLB_LOAD_MISSES, ON(BIG_TYPE, 0x34));
}

static void kunpeng_gets_no_event_that_it_does_not_list(void **state)
{
    put_machine("processor\t: 0\nCPU implementer\t: 0x48\nCPU part\t: 0xd01");
    put_arm_pmu("armv8_pmuv3_0", BIG_TYPE, "0-7", "ll_cache_rd ll_cache_miss_rd l3d_cache_refill");
    put_pmu("hisi_sccl1_l3c0", 20, NULL);
    put_file("0", PMUS "hisi_sccl1_l3c0/cpumask");
    AUTO_EVENTS struct event *events = plan("aarch64");
    assert_int_equal(arrlen(EVENT(CYCLES)->codes), 1);
    assert_code(L1D_LOAD_MISSES, ON(BIG_TYPE, 0x03));
    assert_unavailable(LLC_LOADS, "does not implement");
    assert_unavailable(LLC_LOAD_MISSES, "does not implement");
}

/* On LoongArch, cache-references and cache-misses count the L1D. */
static void loongarch_and_risc_v_use_the_generic_cache_events(void **state)
{
    static const char *const cases[][3] = {
        {"loongarch64", "CPU Family\t\t: Loongson-64bit\nModel Name\t\t: Loongson-3A5000", "stores"},
        {"riscv64", "isa\t\t: rv64imafdc\nuarch\t\t: sifive,u74-mc\nmvendorid\t: 0x489", "firmware"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_machine(cases[i][1]);
        put_pmu("cpu", PERF_TYPE_RAW, NULL);
        AUTO_EVENTS struct event *events = plan(cases[i][0]);
        assert_code(L1D_LOADS, L1D_READS);
        assert_code(LLC_LOADS, LLC_READS);
        assert_code(LLC_LOAD_MISSES, LLC_READ_MISSES);
        assert_code(DTLB_LOADS, DTLB_READS);
        assert_text_has(EVENT(L1D_LOADS)->source.note, cases[i][2]);
    }
}

static void without_a_pmu_every_metric_has_a_reason_and_a_remedy(void **state)
{
    put_x86_without_pmu("AuthenticAMD", 25, 1);
    put_file("xen", "/sys/hypervisor/type");
    AUTO_EVENTS struct event *events = plan("x86_64");
    assert_int_equal(count_counters(events), 0);
    assert_unavailable(L1D_LOADS, "no PMU in this virtual machine");
    assert_text_has(EVENT(L1D_LOADS)->source.remedy, "--simulate");
    assert_text_has(EVENT(CYCLES)->source.remedy, "bare metal"); /* the simulator has no cycles */
}

static void the_kernel_is_left_out_unless_it_is_asked_for(void **state)
{
    put_x86("GenuineIntel", 6, 0x55);
    AUTO_EVENTS struct event *user = plan("x86_64");
    AUTO_EVENTS struct event *all = NULL;
    assert_true(try_plan("x86_64", (struct event_request){.kernel = true}, &all));
    assert_true(attr_on(user, 0, 0)->exclude_kernel && !attr_on(user, 0, 0)->exclude_user);
    assert_false(attr_on(all, 0, 0)->exclude_kernel || attr_on(all, 0, 0)->exclude_user);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_in_fake_root(skylake_counts_retired_loads_at_every_level),
        cmocka_unit_test_in_fake_root(ice_lake_and_sapphire_rapids_agree_and_fit_their_counters),
        cmocka_unit_test_in_fake_root(an_unlisted_intel_core_gets_no_raw_codes),
        cmocka_unit_test_in_fake_root(meteor_lake_has_codes_for_each_kind_of_core),
        cmocka_unit_test_in_fake_root(alder_lake_does_not_pass_the_p_cores_misses_for_the_whole),
        cmocka_unit_test_in_fake_root(alder_lake_with_its_e_cores_off_counts_misses),
        cmocka_unit_test_in_fake_root(each_zen_has_its_own_masks_for_demand_fills),
        cmocka_unit_test_in_fake_root(zen_1_and_hygon_have_no_last_level_events),
        cmocka_unit_test_in_fake_root(zhaoxin_avoids_the_llc_events_that_its_driver_refuses),
        cmocka_unit_test_in_fake_root(neoverse_counts_page_walks_and_the_real_last_level),
        cmocka_unit_test_in_fake_root(big_little_takes_what_each_kind_of_core_has),
        cmocka_unit_test_in_fake_root(kunpeng_gets_no_event_that_it_does_not_list),
        cmocka_unit_test_in_fake_root(loongarch_and_risc_v_use_the_generic_cache_events),
        cmocka_unit_test_in_fake_root(without_a_pmu_every_metric_has_a_reason_and_a_remedy),
        cmocka_unit_test_in_fake_root(the_kernel_is_left_out_unless_it_is_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
