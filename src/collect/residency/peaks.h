/* One process's mappings in the recording, each as it was when it held the most. A mapping keeps its row
 * when one of its ends moves, as a heap's does, and when it is mapped again in the same place. */
#pragma once

#include "recording/writer.h"
#include "system/smaps.h"

struct peaks;

struct peaks *peaks_create(struct recording *recording, row_id process);
void peaks_free(struct peaks *peaks);
/* Takes a reading. `read_ns` counts from the run's start. With `is_working_set`, the referenced bytes are
 * those of a known period, and each mapping keeps the most that it has had. */
void peaks_update(struct peaks *peaks, const struct smaps_entry *entries, int64_t read_ns,
                  bool is_working_set);
