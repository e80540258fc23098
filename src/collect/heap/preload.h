/* Gets the shim into a command. */
#pragma once

#include "collect/collector.h"

/* Why the loader would not preload a library into that executable file, or NULL. */
const char *preload_obstacle(const char *program);
/* Puts the shim in front of the command's LD_PRELOAD. */
bool preload_shim(struct launch_plan *plan);
