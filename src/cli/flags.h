/* Groups of flags that several commands share, as child parsers. */
#pragma once

#include <argp.h>

/* The targets, -d, -I and --engine. The input is a struct run_plan, for plan_release to free. */
extern const struct argp TARGET_ARGP;
/* Which events to count, or what to simulate. The input is a struct run_plan. */
extern const struct argp COUNTER_ARGP;
/* --by. The input is a struct view_options. */
extern const struct argp VIEW_ARGP;

struct run_plan;
void plan_release(struct run_plan *plan);
/* The counters collector, or the simulator if the flags ask for it. */
const struct collector *plan_counters(const struct run_plan *plan);
