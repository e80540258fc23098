/* Events as perf names them: the argument of -e. */
#pragma once

#include "system/events.h"
#include "system/pmu.h"

/* Sets type and config for one of the kernel's hardware, cache or software events, in any letter case. */
bool generic_event_find(const char *name, struct perf_event_attr *attr);
/* Splits a list at the commas that are not between a PMU's slashes. An array for AUTO_STRINGS. */
char **event_list_split(const char *list);
/* Fills the codes, unit and scope of a zeroed event. Its name becomes the value of a name= term, or else
 * the text. A hardware event gets no codes on a machine without a PMU. Fails with ERROR_USAGE. */
bool event_parse(const char *text, const struct pmu *pmus, struct event *event);
