/* The report of a comparison: each side against the first. */
#pragma once

#include "analysis/comparison_gates.h"

struct comparison {
    struct repeats **sides; /* array of two or more, each with a run */
    struct gate *gates;     /* array */
    const char *command;    /* with is_of_tools, whose sides are named for the tools */
    bool is_of_tools;       /* the sides are one command, as perf and as memgazer count it */
};

void comparison_release(struct comparison *comparison);
/* Fails if a side has no metric in common with the first, a gate has nothing to watch, or no table has the
 * weight that was asked for. One run of each side is enough to tell. */
bool comparison_check(const struct comparison *comparison, const char *weight);
/* Fails with ERROR_USAGE if a comparison has no table of that name. */
bool comparison_check_table(const char *name);
/* Of a comparison that has passed the check. */
struct report *comparison_report(const struct comparison *comparison);
/* Whether the metric has a row for that side. */
bool comparison_has(const struct comparison *comparison, const struct repeats *side, const char *metric);
/* Adds findings on outliers, and on what makes the sides unlike. */
void comparison_warn(const struct comparison *comparison, struct report *report);
/* Adds notes on the rows of the table "comparison" whose verdicts are easily misread. */
void comparison_explain(struct report *report);
