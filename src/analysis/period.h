/* The stretch of a recording that a report is about. Interval ids rise with time but may have holes,
 * intervals may differ in length, and where memgazer did not run there is a gap between them. */
#pragma once

#include "analysis/view.h"

/* Sets the analysis's intervals, times and gaps from its options. */
bool period_find(struct analysis *analysis);
/* Adds what a reader must know about the period. */
void period_add_notes(struct analysis *analysis);
/* "2026-12-25 14:05:00 to 14:10:00". */
char *period_describe(const struct analysis *analysis);
/* "2026-12-25 14:05:00". */
struct quantity_text period_describe_moment(const struct analysis *analysis, int64_t ns);

/* Whether the tables by process and interval are to have at most so many steps. --table gets every row. */
enum { COARSE_STEPS = 120 };
bool analysis_is_coarse(const struct analysis *analysis);
