/* Keeps the source lines around the heaviest stacks in the recording, so that a report can show them on any
 * machine. */
#pragma once

#include "collect/stacks/store.h"

/* Call it once, when all stacks have their weights and names. */
void hot_source_store(struct recording *recording, const struct stack_store *store);
