/* The perf events of a launched command: as many as the kernel and the user's limits allow. */
#pragma once

#include "collect/inherit/journal.h"

enum rig_reach {
    RIG_TOTALS,      /* the meters give totals, and there is no journal */
    RIG_LIVES,       /* the journal tells of every task */
    RIG_LAST_COUNTS, /* and of each thread's counts at its exit */
};

struct rig {
    struct meter *meters; /* array */
    struct journal *journal;
    enum rig_reach reach;
    struct refusal shortfall; /* why it reaches no further */
};

/* For the next command that memgazer starts. Of `events`, which are by slot, it makes those unavailable that
 * do not open. */
void rig_open(struct rig *rig, struct event *events);
void rig_close(struct rig *rig);
