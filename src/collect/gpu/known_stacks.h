/* Teaches the probes on libcuda each stack that has been unwound, so that they need not copy it again. */
#pragma once

#include "collect/collector.h"

struct known_stacks;

/* In `configure`, after the maps collector's. */
struct known_stacks *known_stacks_create(struct collect_context *context);
void known_stacks_free(struct known_stacks *known);
