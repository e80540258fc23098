/* --fail-on: limits on the change of a metric. */
#pragma once

#include "analysis/comparison_verdict.h"

struct gate {
    char *metric;
    bool is_floor; /* it trips below the limit, and otherwise above */
    double limit;  /* 0.05 is 5% more */
};

/* Appends to an array those of a list such as "l1d_load_misses>+5%,ipc<-2%". Fails with ERROR_USAGE. */
bool gates_parse(struct gate **gates, const char *list);
void gates_free(struct gate *gates);
/* Fails unless the side has a value for each gate's metric, so that none can pass by watching nothing. */
bool gates_check(const struct gate *gates, const struct repeats *side);
/* Adds a finding for each of the metric's gates that trips, or that the noise leaves undecided. */
void gates_apply(const struct gate *gates, struct report *report, const struct repeats *side,
                 const struct series *series, const struct judgement *judgement);
bool gates_tripped(const struct report *report);
