/* Machines of eight CPUs in the fake root, with PMUs as their kernels list them, and the events that
 * memgazer plans for them. */
#pragma once

#include "base/array.h"
#include "base/metric.h"
#include "fake_root.h"
#include "system/event_plan.h"

#define PMUS "/sys/bus/event_source/devices/"

enum { ATOM_TYPE = 10, LITTLE_TYPE = 8, BIG_TYPE = 9 };

static inline void put_pmu(const char *name, int type, const char *cpus)
{
    AUTO_FREE char *number = xasprintf("%d", type);
    put_file(number, PMUS "%s/type", name);
    if (cpus)
        put_file(cpus, PMUS "%s/cpus", name);
}

static inline void put_machine(const char *cpuinfo)
{
    fake_root_empty();
    put_file(cpuinfo, "/proc/cpuinfo");
    put_file("0-7", "/sys/devices/system/cpu/possible");
    put_pmu("software", PERF_TYPE_SOFTWARE, NULL);
}

static inline void put_x86_without_pmu(const char *vendor, int family, int model)
{
    AUTO_FREE char *cpuinfo =
        xasprintf("processor\t: 0\nvendor_id\t: %s\ncpu family\t: %d\nmodel\t\t: %d\nmodel name\t: a CPU",
                  vendor, family, model);
    put_machine(cpuinfo);
}

static inline void put_x86(const char *vendor, int family, int model)
{
    put_x86_without_pmu(vendor, family, model);
    put_pmu("cpu", PERF_TYPE_RAW, NULL);
}

static inline void put_hybrid_intel(int model)
{
    put_x86_without_pmu("GenuineIntel", 6, model);
    put_pmu("cpu_core", PERF_TYPE_RAW, "0-3");
    put_pmu("cpu_atom", ATOM_TYPE, "4-7");
}

static inline void release_events(struct event **events)
{
    events_free(*events);
}

#define AUTO_EVENTS __attribute__((cleanup(release_events)))

static inline bool try_plan(const char *architecture, struct event_request request, struct event **events)
{
    AUTO_MACHINE struct machine machine;
    machine_describe(&machine);
    free(machine.architecture);
    machine.architecture = xstrdup(architecture);
    return events_plan(&request, &machine, events);
}

static inline struct event *plan(const char *architecture)
{
    struct event *events = NULL;
    assert_true(try_plan(architecture, (struct event_request){0}, &events));
    return events;
}

/* The event that is really opened for the one at `index`, on that CPU. */
static inline const struct perf_event_attr *attr_on(const struct event *events, int index, int cpu)
{
    const struct event *event = &events[events[index].twin < 0 ? index : events[index].twin];
    const struct event_code *code = event_code_for(event, cpu);
    assert_non_null(code);
    return &code->attr;
}
