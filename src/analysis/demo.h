/* The demo's report: three orders of the same reads side by side, and what their numbers show. */
#pragma once

#include "base/report.h"

enum demo_order { DEMO_SEQUENTIAL, DEMO_STRIDE, DEMO_RANDOM, DEMO_ORDER_COUNT };

struct demo_walk {
    const char *name;
    double access_ns;
    struct report *counts; /* `stat` of a process that made the demo's accesses; NULL if none could be had */
};

struct demo {
    int64_t size_bytes, stride_bytes, accesses;
    struct demo_walk walks[DEMO_ORDER_COUNT];
    struct report *preparation; /* `stat` of one that started, prepared the array and made no accesses */
    const char *no_pmu;         /* why the counts are not the hardware's; NULL if they are */
    const char *no_simulator;   /* why there are no counts at all, with the remedy; else NULL */
    const char *invocation;     /* how the user starts memgazer */
};

struct report *demo_explain(const struct demo *demo);
