/* memgazer stat */
#include "base/error.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/measure.h"

static const struct argp_option OPTIONS[] = {
    {"runs", 'r', "N", 0, "Run it N times, and show the means and their spread"},
    {"warmup", 'w', "N", 0, "Runs that come first and are not measured"},
    {0},
};

static bool check_repetition(const struct measurement *measurement)
{
    const struct run_plan *plan = &measurement->plan;
    if (measurement->repetition.warmups && !plan->target.command)
        return fail_usage("--warmup needs a command to launch");
    if (!measurement->repetition.runs)
        return true;
    if (plan->interval_ns)
        return fail_usage("-r shows the means of whole runs, so leave out -I");
    return plan->target.command || plan->duration_ns ||
           fail_usage("-r needs runs that end: a command, or -d");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct measurement *measurement = state->input;
    int64_t count;
    switch (key) {
    case 'r':
    case 'w':
        command_check(state, parse_integer(argument, key == 'r', RUNS_MAX, &count));
        *(key == 'r' ? &measurement->repetition.runs : &measurement->repetition.warmups) = (int)count;
        return 0;
    case ARGP_KEY_END:
        return command_check(state, check_repetition(measurement));
    default:
        return measure_with_plan_flags(key, argument, state);
    }
}

static const struct argp ARGP = {
    .options = OPTIONS,
    .parser = parse_option,
    .args_doc = "[-- COMMAND [ARGUMENT...]]",
    .doc =
        "Counts cache and TLB misses, instructions, page faults and pages for each process.\v"
        "Threads and descendants are included. A command after another target only sets the run's length.\n\n"
        "Examples:\n"
        "  memgazer stat -- xz -k big.tar\n"
        "  memgazer stat --simulate -- ./a.out\n"
        "  memgazer stat -r 10 -- ./a.out\n"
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
