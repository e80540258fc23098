/* The choice of events, made from sysfs and the machine's description alone: nothing is opened. */
#pragma once

#include "system/events.h"
#include "system/machine.h"

/* As events_choose, less the trial. The caller frees `events` after a failure too. */
bool events_plan(const struct event_request *request, const struct machine *machine, struct event **events);

/* Drops its codes. The strings are copied. */
void event_set_unavailable(struct event *event, const char *reason, const char *remedy);
/* Appends to the source's note, unless it says that already. */
void event_add_note(struct event *event, const char *note);
/* What to do about an event that this CPU or machine cannot count. */
const char *event_substitute(const struct event *event);
