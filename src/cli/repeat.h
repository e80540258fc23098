/* -r: the same run again and again. */
#pragma once

#include "run/run.h"

struct repetition {
    int runs; /* 0 without -r */
    int warmups;
};

/* As run_execute. The recording gets the first measured run in full, and the totals of all. A signal, or an
 * exit status unlike the first run's, ends the runs early and is the outcome. */
bool repeat_execute(const struct run_plan *plan, struct repetition repetition, struct recording *recording,
                    struct run_outcome *outcome);
