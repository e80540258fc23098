/* memgazer gpu */
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/measure.h"

static const struct argp ARGP = {
    .parser = measure_with_plan_flags,
    .args_doc = "[-- COMMAND [ARGUMENT...]]",
    .doc = "Tells why a CUDA program runs out of memory or wastes time moving it. A launched command needs "
           "no root.\v"
           "Examples:\n"
           "  memgazer gpu -- python3 train.py\n"
           "  memgazer gpu -o report.html -- ./a.out\n"
           "  sudo memgazer gpu -n 'python*' -d 1m",
    .children =
        (const struct argp_child[]){
            {&MEASURE_ARGP}, {&GPU_ARGP, 0, "What to record:", 3}, {&STACK_ARGP, 0, NULL, 3}, {0}},
};

static int gpu_main(int argc, char **argv)
{
    struct measurement measurement = {.plan.settings.no_events = true, .has_stack_flags = true};
    command_parse(&ARGP, argc, argv, &measurement);
    plan_add_gpu(&measurement.plan);
    return measure(&measurement);
}

const struct command GPU_COMMAND = {"gpu", "CUDA allocations, leaks, fragmentation, shortage and transfers",
                                    &ARGP, gpu_main};
