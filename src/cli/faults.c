/* memgazer faults */
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/measure.h"

static const struct argp ARGP = {
    .parser = measure_with_plan_flags,
    .args_doc = "[-- COMMAND [ARGUMENT...]]",
    .doc = "Tells where and when page faults happen, why, and what they cost. It needs root.\v"
           "Examples:\n"
           "  memgazer faults -- python3 train.py\n"
           "  memgazer faults -p 4242 -d 10s --frames 0\n"
           "  memgazer faults -o faults.folded -- ./a.out",
    .children =
        (const struct argp_child[]){
            {&MEASURE_ARGP}, {&FAULT_ARGP, 0, "What to record:", 3}, {&STACK_ARGP, 0, NULL, 3}, {0}},
};

static int faults_main(int argc, char **argv)
{
    struct measurement measurement = {.plan.settings.no_events = true, .has_stack_flags = true};
    command_parse(&ARGP, argc, argv, &measurement);
    plan_add_faults(&measurement.plan);
    return measure(&measurement);
}

const struct command FAULTS_COMMAND = {"faults", "where and when page faults happen, and what they cost",
                                       &ARGP, faults_main};
