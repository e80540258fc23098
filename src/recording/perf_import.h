/* Reading what `perf stat` wrote: plain, with -x or with -j, in any locale. */
#pragma once

#include "base/alloc.h"
#include "base/units.h"

/* An event's total over the intervals, the CPUs and the kinds of core. */
struct perf_count {
    char *name;  /* a metric's, or else the event's as a JSON key */
    char *event; /* as perf names it, less the kind of core */
    enum unit unit;
    double value;          /* NAN if perf has none */
    const char *missing;   /* then why; a constant */
    double counted_share;  /* below 1 if the value is extrapolated */
    double relative_error; /* with -r: the standard error over the mean */
    bool is_elapsed;       /* it is not an event, but the closing line or the last timestamp */
};

struct perf_run {
    struct perf_count *counts; /* array */
    int repeats;               /* the N of -r N, or 0 */
    bool hides_repeats;        /* it was made with -r, in a form that does not say how many runs */
};

struct perf_output {
    struct perf_run *runs; /* array: several if results were appended to one file */
};

/* Fails, naming the line and the cause, unless there is a run with a count. `name` is for messages. */
struct perf_output *perf_import(const char *name, const char *text);
void perf_output_free(struct perf_output *output);
DEFINE_AUTO(perf_output, perf_output_free)
