/* Which metrics a simulated run has, and what each is made of. */
#pragma once

#include "base/metric.h"
#include "collect/simulate/geometry.h"
#include "recording/writer.h"

struct simulated_counters {
    row_id ids[METRIC_RECORDED_COUNT]; /* 0 for an unavailable one */
};

/* Describes every metric in the recording, the unavailable ones too. It may be called again. `has_gaps` says
 * that some process was never traced, so that having no count does not mean zero. */
struct simulated_counters simulated_counters_add(struct recording *recording, const struct geometry *geometry,
                                                 bool has_gaps);
void simulated_counters_write(const struct simulated_counters *counters, struct recording *recording,
                              row_id thread, uint64_t instructions, const struct load_counts *counts);
