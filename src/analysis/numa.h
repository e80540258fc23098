/* The finding "numa-remote": a process that runs on one NUMA node, with its memory on another. */
#pragma once

#include "analysis/view.h"

/* The name of the row `r` of the table `residency`, in SQL. */
#define RESIDENCY_NAME "coalesce(nullif(r.name, ''), '[anonymous]')"

/* The recording must have residency. */
void find_remote_memory(struct analysis *analysis);
