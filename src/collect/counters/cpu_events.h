/* The perf events that the BPF programs read: one for each slot and CPU. */
#pragma once

#include "collect/collector.h"

struct cpu_events {
    struct collect_context *context;
    struct event *events; /* array */
    int *event_of;        /* array: by slot, the event's index */
    int cpu_limit;
    int *fds; /* by place in the BPF array; -1 where there is none */
    struct cpus online;
};

/* Chooses the events. Those that can be counted get a slot. */
bool cpu_events_choose(struct cpu_events *slots, struct collect_context *context);
/* An event that does not open on every CPU becomes unavailable. */
void cpu_events_open(struct cpu_events *slots);
/* Opens the events of CPUs that have come online, or have been offline for a moment. */
void cpu_events_follow_hotplug(struct cpu_events *slots);
void cpu_events_release(struct cpu_events *slots);
