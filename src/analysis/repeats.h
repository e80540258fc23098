/* The totals of several runs of one thing: what `stat -r` summarises, and one side of a comparison. */
#pragma once

#include "base/report.h"
#include "model/statistics.h"
#include "recording/recording.h"

/* Wall time, which a report has in its run and not in its totals. */
#define WALL_TIME "duration_ns"

/* One total through the runs. */
struct series {
    char *name, *label;
    enum unit unit;
    struct source source; /* the first run's that had a value */
    double *values;       /* array: one for each run, and NAN where that had none */
    /* Where the one value stands for several runs, as with `perf stat -r`; otherwise the count is 0. */
    struct summary given;
    bool may_be_one_run; /* that value is not surely their mean */
};

struct repeats {
    char *name;       /* a command's text or a file's path */
    const char *tool; /* "memgazer" or "perf" */
    int runs;
    bool interleaved;      /* its run i was made in one round with run i of the others that are */
    struct series *series; /* array */
    struct report *facts;  /* the first run's machine, and the losses and notes of all */
    struct sites *sites;   /* or NULL */
};

struct repeats *repeats_create(const char *name);
void repeats_free(struct repeats *repeats);
DEFINE_AUTO(repeats, repeats_free)

/* Adds the totals, losses and notes of a run's report. */
void repeats_add_run(struct repeats *repeats, const struct report *report);
/* Starts a run whose values are all unknown. */
void repeats_begin_run(struct repeats *repeats);
/* Sets a value of the latest run. The pointer holds until the next call. */
struct series *repeats_set(struct repeats *repeats, struct column column, struct source source, double value);
/* NULL if there is none. */
const struct series *repeats_find(const struct repeats *repeats, const char *name);
struct summary series_summarise(const struct series *series);

/* Writes every run's totals into the finished recording of the first. */
bool repeats_save(const struct repeats *repeats, struct recording *recording);
/* The runs that a recording holds, which is one unless repeats_save has added more. */
bool repeats_read_recording(struct repeats *repeats, struct recording *recording, const char *weight);
/* Adds the runs in a text that `perf stat` wrote. `name` is for messages. */
bool repeats_read_perf(struct repeats *repeats, const char *name, const char *text);

/* Rows that describe a series, after any columns that the table has of its own. */
void spread_add_columns(struct table *table);
void spread_add_cells(struct table *table, const struct series *series);
/* A row for each value of each run. With a side above 0, that is the first column. */
void repeats_list_runs(struct table *table, const struct repeats *repeats, int side);
