/* The parts of the GPU view. */
#pragma once

#include "analysis/ledger_view.h"

/* Failed allocations and a device that is nearly full: tables and findings. */
void add_gpu_shortage(struct analysis *analysis);
/* Its tables and its finding, and the forecasts. */
void add_gpu_fragmentation(struct analysis *analysis);
void add_gpu_forecasts(struct analysis *analysis);
/* Copies by direction and by site, migrations and kernels. */
void add_gpu_transfers(struct analysis *analysis);
/* What would save time or memory, by site. */
void add_gpu_advice(struct analysis *analysis);
void add_gpu_timelines(struct analysis *analysis);

struct source gpu_kernel_time_source(struct analysis *analysis);
/* Of one kernel's rows of gpu_launches, of which not all may have been timed. */
#define GPU_KERNEL_NS "CAST(round(total(device_ns) * sum(count) / sum(timed_count)) AS INTEGER)"
#define BYTES(value) format_quantity(value, UNIT_BYTES).text

/* The link's limit for the copies `c`, or NULL. */
#define GPU_LINK_LIMIT                                                                                       \
    "iif(direction IN ('h2d', 'd2h'), (SELECT max(link_bytes_per_second) FROM gpu_devices WHERE is_used), "  \
    "NULL)"
