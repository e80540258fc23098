/* Getting the numbers of a comparison: reading its files, and running its commands in turns. */
#pragma once

#include "analysis/comparison.h"
#include "cli/compare_sides.h"
#include "run/run.h"

struct rounds {
    struct run_plan plan; /* what to collect; its command is each side's in turn */
    int runs, warmups;
    bool ignores_failure;
    const char *weight; /* of the sites, or NULL */
    int signal;         /* set to the one that ended the rounds early */
};

/* Fills the comparison's sides. After a signal they hold the rounds that were complete, and it fails only if
 * none was. A command's failure also shows its output on standard error. */
bool rounds_measure(struct rounds *rounds, const struct side *sides, struct comparison *comparison);
