/* Which stacks changed most. Any table with a column "stack" and a weight takes part. */
#pragma once

#include "base/report.h"

struct repeats;
struct sites;

/* Adds a run's stacks to `*sites`, which may be NULL at first. A table is compared by the column `weight` if
 * it has that, and otherwise by its first weight and by each in bytes. It may take over the report's frames.
 */
void sites_add_run(struct sites **sites, struct report *report, const char *weight);
void sites_free(struct sites *sites);
/* Whether any table was weighed by that column. */
bool sites_weigh_by(const struct sites *sites, const char *weight);

/* Adds the table "comparison_sites" if the first side and another have stacks. It takes over the frames. */
void sites_compare(struct report *report, struct repeats *const *sides, int count);
