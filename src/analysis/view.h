/* What a view works with, and the views. */
#pragma once

#include "analysis/analysis.h"
#include "recording/query.h"

struct gap {
    int64_t start_ns, end_ns;
};

struct analysis {
    struct recording *recording;
    const struct view_options *options;
    struct report *report;
    int64_t first_interval, last_interval; /* both included */
    int64_t start_ns, end_ns;
    struct stacks *stacks;          /* those read so far, or NULL */
    struct gap *gaps;               /* array: where nothing was recorded */
    struct carried_memory *carried; /* array: see carried_memory.h */
    bool is_part;                   /* of the run: neither all of it nor one interval of a series */
    bool is_history;       /* a part, or thinned, or with gaps: its tables over time are made coarser */
    struct census *census; /* see census.h */
};

/* The first two parameters of a query over the period. */
#define PERIOD(analysis) AS_INTEGER((analysis)->first_interval), AS_INTEGER((analysis)->last_interval)

/* Keeps a table's rows to those two. */
#define IN_PERIOD " WHERE interval_id BETWEEN ?1 AND ?2"
/* PERIOD, and then its start and end. */
#define PERIOD_AND_TIMES(analysis)                                                                           \
    PERIOD(analysis), AS_INTEGER((analysis)->start_ns), AS_INTEGER((analysis)->end_ns)

/* Whether what is known only of the whole run may be shown. */
bool analysis_is_whole(const struct analysis *analysis);
/* The period's length without its gaps, which is what rates are of; and that of a stretch of it. */
int64_t analysis_elapsed_ns(const struct analysis *analysis);
int64_t analysis_covered_ns(const struct analysis *analysis, int64_t from_ns, int64_t to_ns);

/* Whether a table that text hides is worth making. */
bool analysis_wants(const struct analysis *analysis, const char *table);

/* Whether it is of a plain `record`, which takes all the cheap collectors. */
bool analysis_is_survey(const struct analysis *analysis);

/* An array of up to 48 parts of the period, each of whole intervals, for a timeline. None spans a gap, so
 * each gap may add one. */
struct analysis *analysis_split(const struct analysis *analysis);
struct analysis *analysis_split_into(const struct analysis *analysis, int most);

/* Adds the first `count` columns of the query's present row, as cells. */
void analysis_copy_cells(struct table *table, struct query *row, int count);
/* Adds each of the query's remaining rows, with as many columns as the table has. */
void analysis_copy_rows(struct table *table, struct query *query);
/* Adds a table like `model`, with the rows of a query whose parameters are the period and `word`. */
struct table *analysis_add_query(struct analysis *analysis, struct table model, const struct column *columns,
                                 size_t count, const char *sql, const char *word);
/* The same for each of up to `most` parts in turn. The parameters are PERIOD_AND_TIMES. */
struct table *analysis_add_timeline(struct analysis *analysis, struct table model,
                                    const struct column *columns, size_t count, const char *sql, int most);

/* Each does nothing if the recording lacks its data, and leaves a failure to recording_check. */
void view_totals(struct analysis *analysis);
void view_data(struct analysis *analysis);
void view_misses(struct analysis *analysis);
void view_faults(struct analysis *analysis);
void view_cpu(struct analysis *analysis);
void view_samples(struct analysis *analysis);
void view_code(struct analysis *analysis);
void view_heap(struct analysis *analysis);
void view_gpu(struct analysis *analysis);
void view_irq(struct analysis *analysis);
void view_offcpu(struct analysis *analysis);
void view_sched(struct analysis *analysis);
void view_groups(struct analysis *analysis);
void view_residency(struct analysis *analysis);
void view_host(struct analysis *analysis);
void view_source_lines(struct analysis *analysis);
void view_timeline(struct analysis *analysis);
/* It puts means in place of the totals, so it follows the views that add any. */
void view_repeats(struct analysis *analysis);
/* They read what the others have put in the report. */
void view_overview(struct analysis *analysis);
void view_next_steps(struct analysis *analysis);
