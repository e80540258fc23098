/* memgazer stat */
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/measure.h"

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct measurement *measurement = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = measurement;
        state->child_inputs[1] = &measurement->plan;
    }
    return ARGP_ERR_UNKNOWN;
}

static const struct argp ARGP = {
    .parser = parse_option,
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
    measurement.plan.collectors[0] = plan_counters(&measurement.plan);
    return measure(&measurement);
}

const struct command STAT_COMMAND = {"stat", "cache, TLB, IPC, fault and page counts for each process", &ARGP,
                                     stat_main};
