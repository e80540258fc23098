/* Chooses between a view's two front ends: a library inside a launched command, or uprobes. */
#pragma once

#include "run/run.h"

/* A plan names the first kind, and this puts in the second where it is asked for or needed. If that is only
 * because of the program, `*reason` is a new string that says why. `program` may be NULL. */
bool engines_settle(struct run_plan *plan, const char *program, char **reason);
