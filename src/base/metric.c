#include "base/metric.h"

#include <string.h>

#define LEVEL_RATES(ID, name, label)                                                                         \
    [METRIC_##ID##_MISS_RATE] =                                                                              \
        {name "_miss_rate", label " miss%",    label " load misses over its loads", UNIT_SHARE,              \
         BETTER_LOWER,      FORMULA_MISS_RATE, METRIC_##ID##_LOAD_MISSES,           METRIC_##ID##_LOADS},    \
    [METRIC_##ID##_HIT_RATE] =                                                                               \
        {name "_hit_rate", label " hit%",    "share of " label " loads that hit", UNIT_SHARE,                \
         BETTER_HIGHER,    FORMULA_HIT_RATE, METRIC_##ID##_LOAD_MISSES,           METRIC_##ID##_LOADS},      \
    [METRIC_##ID##_MPKI] = {name "_mpki",                                                                    \
                            label " MPKI",                                                                   \
                            label " load misses per thousand instructions",                                  \
                            UNIT_RATIO,                                                                      \
                            BETTER_LOWER,                                                                    \
                            FORMULA_PER_THOUSAND,                                                            \
                            METRIC_##ID##_LOAD_MISSES,                                                       \
                            METRIC_INSTRUCTIONS}

const struct metric METRICS[METRIC_COUNT] = {
    [METRIC_CPU_NS] = {"cpu_ns", "CPU time", "time on a CPU, in user space and in the kernel", UNIT_NS},
    [METRIC_CYCLES] = {"cycles", "cycles", "CPU cycles", UNIT_COUNT},
    [METRIC_INSTRUCTIONS] = {"instructions", "instructions", "instructions retired", UNIT_COUNT},
    [METRIC_L1D_LOADS] = {"l1d_loads", "L1D loads", "data loads", UNIT_COUNT},
    [METRIC_L1D_LOAD_MISSES] = {"l1d_load_misses", "L1D misses",
                                "loads that missed the first-level data cache", UNIT_COUNT},
    [METRIC_L2_LOADS] = {"l2_loads", "L2 loads", "loads that reached the second-level cache", UNIT_COUNT},
    [METRIC_L2_LOAD_MISSES] = {"l2_load_misses", "L2 misses", "loads that missed the second-level cache",
                               UNIT_COUNT},
    [METRIC_LLC_LOADS] = {"llc_loads", "LLC loads", "loads that reached the last-level cache", UNIT_COUNT},
    [METRIC_LLC_LOAD_MISSES] = {"llc_load_misses", "LLC misses", "loads that missed the last-level cache",
                                UNIT_COUNT},
    [METRIC_DTLB_LOADS] = {"dtlb_loads", "dTLB loads", "loads that the data TLB translated", UNIT_COUNT},
    [METRIC_DTLB_L1_LOAD_MISSES] = {"dtlb_l1_load_misses", "L1 dTLB misses",
                                    "loads that missed the first-level data TLB", UNIT_COUNT},
    [METRIC_DTLB_LOAD_MISSES] = {"dtlb_load_misses", "dTLB misses",
                                 "loads that missed every TLB level: page walks", UNIT_COUNT},
    [METRIC_MINOR_FAULTS] = {"minor_faults", "minor faults", "page faults served from memory", UNIT_COUNT},
    [METRIC_MAJOR_FAULTS] = {"major_faults", "major faults", "page faults that waited for a disk or for swap",
                             UNIT_COUNT},
    [METRIC_PAGES_ALLOCATED] = {"pages_allocated", "pages allocated",
                                "base pages that the kernel allocated while the task ran", UNIT_COUNT},
    [METRIC_PAGES_FREED] = {"pages_freed", "pages freed",
                            "base pages that the kernel freed while the task ran", UNIT_COUNT,
                            BETTER_NEITHER},
    [METRIC_CONTEXT_SWITCHES] = {"context_switches", "switches", "times that a thread left a CPU",
                                 UNIT_COUNT},
    [METRIC_PEAK_RSS_BYTES] = {"peak_rss_bytes", "peak RSS", "most resident memory that one process has had",
                               UNIT_BYTES},
    [METRIC_CPUS_USED] = {"cpus_used", "CPUs used", "CPU time over elapsed time", UNIT_RATIO, BETTER_NEITHER,
                          FORMULA_PER_ELAPSED, METRIC_CPU_NS, METRIC_CPU_NS},
    [METRIC_IPC] = {"ipc", "IPC", "instructions per cycle", UNIT_RATIO, BETTER_HIGHER, FORMULA_RATIO,
                    METRIC_INSTRUCTIONS, METRIC_CYCLES},
    LEVEL_RATES(L1D, "l1d", "L1D"),
    LEVEL_RATES(L2, "l2", "L2"),
    LEVEL_RATES(LLC, "llc", "LLC"),
    LEVEL_RATES(DTLB, "dtlb", "dTLB"),
    [METRIC_FAULTS_PER_SECOND] = {"faults_per_second", "fault rate", "page faults per second of elapsed time",
                                  UNIT_PER_SECOND, BETTER_NEITHER, FORMULA_PER_SECOND, METRIC_MINOR_FAULTS,
                                  METRIC_MAJOR_FAULTS},
};

const struct metric *metric_find(const char *name)
{
    for (int id = 0; id < METRIC_COUNT; id++)
        if (!strcmp(name, METRICS[id].name))
            return &METRICS[id];
    return NULL;
}
