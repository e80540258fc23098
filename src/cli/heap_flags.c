#include "cli/flags.h"

#include "run/run.h"

enum { OPTION_EXACT = 0x100 };

static const struct argp_option OPTIONS[] = {
    {"exact", OPTION_EXACT, NULL, 0, "Take the stack of every block, not a sample of the small ones"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    ((struct run_plan *)state->input)->settings.exact_heap |= key == OPTION_EXACT;
    return key == OPTION_EXACT ? 0 : ARGP_ERR_UNKNOWN;
}

const struct argp HEAP_ARGP = {OPTIONS, parse_option};

void plan_add_heap(struct run_plan *plan)
{
    plan_add(plan, &COUNTERS_COLLECTOR);
    plan_add(plan, &STACKS_COLLECTOR);
    plan_add(plan, &HEAP_SHIM_COLLECTOR);
}

bool plan_has_heap_flags(const struct run_plan *plan)
{
    return plan->settings.exact_heap;
}
