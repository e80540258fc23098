/* A table seen as a profile: stacks with weights. The formats that draw nothing else share it. */
#pragma once

#include "render/format.h"

/* Frames that keep the totals whole: the root of a cut stack, and all of a missing one. */
#define CUT_MARKER "[cut]"
#define NO_STACK_MARKER "[no stack]"

struct profile {
    const struct table *table;
    int stack;    /* its column */
    int *weights; /* array of columns. One that was not measured is left out, so that it is not drawn as 0. */
    int chosen;   /* the one among them that --weight names, or else the first */
};

/* Of the table that the options name, or else of the first that has stacks. Fails with ERROR_USAGE. */
struct profile *profile_choose(const struct report *report, const struct render_options *options);
/* Fails if there is nothing to draw. One idle interval of a series is fine. */
bool profile_check(const struct profile *profile, const struct report *report, bool shows_every_weight);
void profile_free(struct profile *profile);
DEFINE_AUTO(profile, profile_free)

/* NULL if the row has none. */
const struct frame *profile_stack(const struct profile *profile, int row);
/* Profiles hold whole numbers, so a share is in millionths. */
int64_t profile_weight(const struct profile *profile, int row, int column);
