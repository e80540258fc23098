#include "collect/simulate/placement.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "system/files.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RETRY_NS (10 * NS_PER_MS)

/* Two runnable tasks share this CPU, so one is idle unless there are more such tasks than CPUs. */
static bool has_idle_cpu(void)
{
    AUTO_FREE char *load = system_read("/proc/loadavg"); /* "0.20 0.18 0.12 RUNNABLE/ALL 11206" */
    char *slash = load ? strchr(load, '/') : NULL;
    const char *runnable = slash ? memrchr(load, ' ', slash - load) : NULL;
    return runnable && strtol(runnable, NULL, 10) <= sysconf(_SC_NPROCESSORS_ONLN);
}

void placement_avoid(struct placement *placement, uint8_t program_cpu)
{
    int cpu = sched_getcpu();
    if (cpu < 0 || (uint8_t)cpu != program_cpu || clock_now_ns() < placement->next_try_ns)
        return;
    placement->next_try_ns = clock_now_ns() + RETRY_NS;
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) < 2 || !has_idle_cpu())
        return;
    cpu_set_t others = allowed;
    CPU_CLR(cpu, &others);
    if (sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}
