/* The readings of memory that a part of a recording takes over from the time before it. */
#pragma once

#include "analysis/view.h"

/* A process's last reading of memory. */
struct carried_memory {
    int64_t process_id, interval_id;
    int64_t peak_bytes; /* -1 if it is not known */
};

/* An array for the processes that were alive as a part began; empty for any other period. */
struct carried_memory *carried_memory_find(const struct analysis *analysis);
