#include "collect/inherit/rig.h"

#include "base/array.h"

#include <errno.h>
#include <string.h>

/* The kernel copies every event at each fork and folds it back at each exit, for microseconds apiece. */
enum { MOST_EVENTS_PER_TASK = 1024 };

static bool open_per_cpu(struct rig *rig, struct event *events)
{
    struct cpus present;
    cpus_present(&present);
    int per_task = 0;
    ARRAY_EACH(event, events)
        per_task += event->codes ? cpus_count(&present) : 0;
    if (per_task > MOST_EVENTS_PER_TASK)
        rig->shortfall = (struct refusal){"with so many CPUs, counting by thread would slow every fork down"};
    else if (!meters_open_per_cpu(&rig->meters, events))
        rig->shortfall = perf_explain_refusal(errno, false);
    else
        rig->journal = journal_open(rig->meters, &rig->shortfall);
    if (rig->journal && !journal_gets_last_counts(rig->journal)) {
        rig->shortfall = (struct refusal){"this kernel does not report a thread's counts at its exit",
                                          "run with sudo, or use a newer kernel"};
        return false;
    }
    return rig->journal;
}

void rig_open(struct rig *rig, struct event *events)
{
    *rig = (struct rig){.reach = RIG_LAST_COUNTS};
    if (open_per_cpu(rig, events))
        return;
    rig_close(rig);
    meters_open(&rig->meters, events, 0);
    rig->journal = journal_open(NULL, &rig->shortfall);
    rig->reach = rig->journal ? RIG_LIVES : RIG_TOTALS;
    if (!*rig->shortfall.remedy)
        strcpy(rig->shortfall.remedy, "run with sudo");
}

void rig_close(struct rig *rig)
{
    journal_close(TAKE(rig->journal));
    meters_close(&rig->meters);
}
