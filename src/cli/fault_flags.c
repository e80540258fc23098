#include "cli/flags.h"

#include "run/run.h"

enum { OPTION_EACH = 0x100, OPTION_PAGES, OPTION_WORKING_SET };

static const struct argp_option OPTIONS[] = {
    {"each", OPTION_EACH, NULL, 0, "List single faults, with time, address and latency"},
    {"pages", OPTION_PAGES, NULL, 0, "Count page allocations and frees by order (each fault costs more)"},
    {"working-set", OPTION_WORKING_SET, NULL, 0,
     "Measure the memory used in each interval (clears accessed bits)"},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct collect_settings *settings = &((struct run_plan *)state->input)->settings;
    settings->each_fault |= key == OPTION_EACH;
    settings->page_orders |= key == OPTION_PAGES;
    settings->working_set |= key == OPTION_WORKING_SET;
    return key >= OPTION_EACH && key <= OPTION_WORKING_SET ? 0 : ARGP_ERR_UNKNOWN;
}

const struct argp FAULT_ARGP = {OPTIONS, parse_option};

void plan_add_faults(struct run_plan *plan)
{
    plan_add(plan, &COUNTERS_COLLECTOR);
    plan_add(plan, &STACKS_COLLECTOR);
    plan_add(plan, &MAPS_COLLECTOR);
    plan_add(plan, &FAULTS_COLLECTOR);
    plan_add(plan, &RESIDENCY_COLLECTOR);
}

bool plan_has_fault_flags(const struct run_plan *plan)
{
    const struct collect_settings *settings = &plan->settings;
    return settings->each_fault || settings->page_orders || settings->working_set;
}
