/* The heaps of the processes that run the shim, as a client of the hub. */
#pragma once

#include "collect/channel/hub.h"
#include "collect/heap/levels.h"

/* The client's data. */
struct sessions {
    struct collect_context *context;
    bool has_procfs;
    struct level_budget budget;
};

extern const struct hub_client HEAP_SESSIONS;
