/* Findings about how the heap is used: churn, and growth by small steps. */
#pragma once

#include "analysis/ledger_view.h"

void add_heap_findings(struct analysis *analysis, const struct site_sum *sums);
/* The frame to blame and, if that is named like a wrapper of malloc, who called it. */
char *heap_describe_site(const struct frame *stack);
