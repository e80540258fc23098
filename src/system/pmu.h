/* The performance monitoring units that sysfs lists, and their own descriptions of events. */
#pragma once

#include "system/cpus.h"

#include <linux/perf_event.h>

enum pmu_kind {
    PMU_CORE,   /* a CPU core's counters; a hybrid machine has one for each kind of core */
    PMU_UNCORE, /* counts for a socket or a device, so nothing can be charged to a task */
    PMU_OTHER,  /* software, tracepoints, MSRs */
};

struct pmu {
    char *name;
    uint32_t type;
    enum pmu_kind kind;
    struct cpus cpus;
};

/* An array. Where sysfs is hidden it holds the usual "cpu", so that a trial decides. */
struct pmu *pmus_read(void);
void pmus_release(struct pmu **pmus);
#define AUTO_PMUS __attribute__((cleanup(pmus_release)))

int pmus_count_core(const struct pmu *pmus);
bool pmu_has_alias(const struct pmu *pmu, const char *alias);
/* Sets the type, and the config bits for a list of terms such as "event=0xd1,umask=8,inv", "r8d1" or an
 * alias. Fails with ERROR_USAGE. */
bool pmu_encode(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr);
/* Aims a PERF_TYPE_HARDWARE, _HW_CACHE or _RAW event at one of several core PMUs. */
void pmu_aim(const struct pmu *pmu, struct perf_event_attr *attr);
/* "r81d0": perf's notation for a raw code. */
bool parse_raw_code(const char *text, uint64_t *code);
