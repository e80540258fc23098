/* Loads the BPF programs on two threads. The verifier takes a third of a short run's time, and libbpf gives
 * it one program after another. So the object itself makes only the maps, and two copies share out the rest.
 */
#pragma once

#include <stdbool.h>

struct probes_bpf;

struct loader {
    struct loader_share {
        struct probes_bpf *copy;
        int *programs; /* array of places in the skeleton */
        int error;
    } shares[2];
};

/* Afterwards `object->progs` has the loaded programs. Sets errno on failure. */
bool loader_load(struct loader *loader, struct probes_bpf *object);
void loader_release(struct loader *loader);
