/* Which counters a run without BPF has, and what to say of those that it lacks. */
#pragma once

#include "collect/collector.h"

/* Fills the array `events` by slot, as books.h numbers them. A usage_kind is always measured, but has
 * codes only if perf may count it too. Fails as events_choose does. */
bool slots_choose(const struct collect_settings *settings, struct event **events);
/* Describes the metrics that are in no slot. */
void slots_describe_others(const struct collect_context *context);
