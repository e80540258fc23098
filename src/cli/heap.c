/* memgazer heap */
#include "cli/command.h"
#include "cli/flags.h"
#include "cli/measure.h"

static const struct argp ARGP = {
    .parser = measure_with_plan_flags,
    .args_doc = "[-- COMMAND [ARGUMENT...]]",
    .doc =
        "Tells who allocates, what is live at the peak, and what leaks. A launched command needs no root.\v"
        "Examples:\n"
        "  memgazer heap -- ./server\n"
        "  sudo memgazer heap -p 4242 -d 1m\n"
        "  memgazer heap --exact -o report.html -- sqlite3 big.db .dump\n"
        "  memgazer heap -o peak.folded --weight peak_bytes -- ./a.out",
    .children =
        (const struct argp_child[]){
            {&MEASURE_ARGP}, {&HEAP_ARGP, 0, "What to record:", 3}, {&STACK_ARGP, 0, NULL, 3}, {0}},
};

static int heap_main(int argc, char **argv)
{
    struct measurement measurement = {.plan.settings.no_events = true, .has_stack_flags = true};
    command_parse(&ARGP, argc, argv, &measurement);
    plan_add_heap(&measurement.plan);
    return measure(&measurement);
}

const struct command HEAP_COMMAND = {"heap", "who allocates, what is live at the peak, and what leaks", &ARGP,
                                     heap_main};
