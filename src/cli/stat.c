/* memgazer stat */
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/measure.h"

static const struct argp ARGP = {
    .parser = measure_with_plan_flags,
    .args_doc = "[-- COMMAND [ARGUMENT...]]",
    .doc =
        "Counts cache and TLB misses, instructions, page faults and pages for each process.\v"
        "Threads and descendants are included. A command after another target only sets the run's length.\n\n"
        "Examples:\n"
        "  memgazer stat -- xz -k big.tar\n"
        "  memgazer stat --simulate -- ./a.out\n"
        "  memgazer stat -n 'postgres*' -I 1s\n"
        "  memgazer stat -a -d 10s --by cgroup --format json",
    .children = (const struct argp_child[]){{&MEASURE_ARGP}, {&COUNTER_ARGP, 0, "What to count:", 3}, {0}},
};

static int stat_main(int argc, char **argv)
{
    struct measurement measurement = {.display.output.lacks_stacks = true};
    command_parse(&ARGP, argc, argv, &measurement);
    plan_add_counters(&measurement.plan);
    return measure(&measurement);
}

const struct command STAT_COMMAND = {"stat", "cache, TLB, IPC, fault and page counts for each process", &ARGP,
                                     stat_main};
