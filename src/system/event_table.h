/* For each family of CPU cores, the event that counts each hardware metric. docs/events.md shows it. */
#pragma once

#include "base/metric.h"
#include "system/machine.h"
#include "system/pmu.h"

enum recipe_kind {
    RECIPE_NONE,
    RECIPE_GENERIC, /* `name` is one of perf's hardware or cache events, and the kernel knows the code */
    RECIPE_RAW,     /* `code`, which the vendor calls `name` */
    RECIPE_ALIAS,   /* `name` in the PMU's events/ folder, which lists only what the core implements */
};

struct recipe {
    enum recipe_kind kind;
    const char *name;
    uint64_t code;
    const char *note; /* how the count differs from the metric's definition */
};

enum { RECIPE_CHOICES = 2 };

struct core_family {
    const char *name;
    /* The first choice that the PMU has is taken. Metrics with the same recipe share a counter. */
    struct recipe recipes[METRIC_DTLB_LOAD_MISSES + 1][RECIPE_CHOICES];
};

/* Never NULL: an unknown core gets the kernel's generic events. */
const struct core_family *core_family_of(const struct machine *machine, const struct pmu *pmu);
