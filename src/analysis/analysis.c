#include "analysis/carried_memory.h"
#include "analysis/census.h"
#include "analysis/ledger_view.h"
#include "analysis/period.h"

#include "analysis/facts.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/spelling.h"
#include "base/text.h"

#include <string.h>

const char *const GROUPING_NAMES[GROUPING_COUNT] = {"process", "thread", "name", "cgroup", "cpu"};

static const struct {
    void (*add)(struct analysis *analysis);
    const char *tables; /* each after a space */
    bool has_alerts;
} VIEWS[] = {
    {view_totals, " totals run machine lost"},
    {view_data, " data data_sites data_contention data_objects data_site_levels"},
    {view_misses, " data_functions data_levels data_curve data_working_sets data_what_ifs"},
    {view_faults,
     " fault_sites fault_mappings fault_causes fault_threads fault_histogram fault_timeline fault_grid"
     " fault_events page_orders"},
    {view_cpu, " cpu_load cpu_tasks cpu_profiles cpu_timeline"},
    {view_samples, " hot_functions sample_stacks sample_threads"},
    {view_code, " code_functions code_modules code_order"},
    {view_heap,
     " heap_sites heap_peak heap_left heap_leaks heap_gap heap_processes heap_timeline heap_lifetimes", true},
    {view_gpu,
     " gpu_sites gpu_peak gpu_failures gpu_holders gpu_leaks gpu_blocks gpu_transfers gpu_migrations"
     " gpu_copy_sites gpu_kernels gpu_devices gpu_processes gpu_charges gpu_timeline gpu_device_timeline"
     " gpu_site_timeline gpu_spans gpu_lifetimes gpu_fragmentation gpu_pins gpu_layout gpu_forecasts"
     " gpu_fragmentation_timeline gpu_account gpu_pools tensor_lines tensor_sites tensor_leaks "
     "tensor_timeline"
     " tensor_failures tensor_holders gpu_counters",
     true},
    {view_irq, " irq_queues irq_cpus irq_nics irq_timeline"},
    {view_sched, " sched sched_longest sched_histogram thread_timeline"},
    {view_offcpu, " offcpu offcpu_classes offcpu_threads offcpu_wakers"},
    {view_groups, " processes threads names cgroups cpus intervals"},
    {view_residency, " memory residency working_set"},
    {view_host, " alerts host_timeline"},
    {view_timeline, " timeline"},
    {view_repeats, " repeats runs"},
    {view_source_lines, " source_lines"},
    {view_overview, " time_breakdown"},
    {view_next_steps, ""},
};

bool analysis_check_table(const char *name)
{
    AUTO_FREE char *all = NULL;
    for (size_t i = 0; i < COUNT_OF(VIEWS); i++)
        text_append(&all, "%s", VIEWS[i].tables);
    AUTO_FREE char *copy = xstrdup(all);
    for (char *rest = copy + 1, *each; (each = strsep(&rest, " "));)
        if (!strcmp(each, name))
            return true;
    AUTO_FREE char *meant = spelling_nearest(name, all);
    if (meant)
        return fail_usage("there is no table '%s'. Did you mean %s?", name, meant);
    return fail_usage("there is no table '%s'. The tables are:%s", name, all);
}

int64_t analysis_last_interval(struct recording *recording)
{
    return EXECUTE(recording, "SELECT max(id) FROM intervals");
}

int64_t analysis_next_interval(struct recording *recording, int64_t after)
{
    return EXECUTE(recording, "SELECT min(id) FROM intervals WHERE id > ?", AS_INTEGER(after));
}

bool analysis_wants(const struct analysis *analysis, const char *table)
{
    const struct view_options *options = analysis->options;
    return options->table ? !strcmp(options->table, table) : options->every_table;
}

bool analysis_is_survey(const struct analysis *analysis)
{
    return fact_is(analysis, "record.survey", NULL);
}

void analysis_copy_cells(struct table *table, struct query *row, int count)
{
    for (int column = 0; column < count; column++)
        table_add_cell(table, query_cell(row, column));
}

void analysis_copy_rows(struct table *table, struct query *query)
{
    while (query_next(query))
        analysis_copy_cells(table, query, table_column_count(table));
}

struct table *analysis_add_query(struct analysis *analysis, struct table model, const struct column *columns,
                                 size_t count, const char *sql, const char *word)
{
    struct table *table = report_add_table(analysis->report, model.name, model.title);
    *table = model;
    table_add_columns(table, columns, count);
    AUTO(query) query = QUERY(analysis->recording, sql, PERIOD(analysis), AS_TEXT(word));
    analysis_copy_rows(table, query);
    return table;
}

struct table *analysis_add_timeline(struct analysis *analysis, struct table model,
                                    const struct column *columns, size_t count, const char *sql, int most)
{
    struct table *table = report_add_table(analysis->report, model.name, model.title);
    *table = model;
    table_add_columns(table, columns, count);
    AUTO_ARRAY struct analysis *parts = analysis_split_into(analysis, most);
    ARRAY_EACH(part, parts) {
        AUTO(query) query = QUERY(analysis->recording, sql, PERIOD_AND_TIMES(part));
        analysis_copy_rows(table, query);
    }
    return table;
}

static void add_facts(struct recording *recording, struct table *table)
{
    AUTO(query)
    query =
        QUERY(recording, "SELECT substr(key, length(?1) + 2), value FROM facts WHERE key LIKE ?1 || '._%'",
              AS_TEXT(table->name));
    while (query_next(query))
        if (table_find_column(table, query_text(query, 0)) < 0)
            table_add_field(table, (struct column){query_text(query, 0), .rank = RANK_ALWAYS},
                            query_cell(query, 1));
}

/* When the period ended, to the millisecond. */
static void add_time_of_day(struct analysis *analysis)
{
    int64_t zero_ns = fact_integer(analysis, "clock.zero_ns");
    int64_t ms = zero_ns / NS_PER_MS + analysis->end_ns / NS_PER_MS;
    struct tm parts;
    char second[32];
    if (zero_ns <= 0 || !gmtime_r(&(time_t){ms / 1000}, &parts) ||
        !strftime(second, sizeof second, "%FT%T", &parts))
        return;
    AUTO_FREE char *time = xasprintf("%s.%03dZ", second, (int)(ms % 1000));
    table_add_field(analysis->report->run, (struct column){"time", .rank = RANK_ALWAYS}, cell_text(time));
}

static void add_run(struct analysis *analysis)
{
    struct report *report = analysis->report;
    table_add_field(report->run, (struct column){"start_ns", "start", UNIT_NS, RANK_ALWAYS},
                    cell_integer(analysis->start_ns));
    table_add_field(report->run, (struct column){"duration_ns", "duration", UNIT_NS, RANK_ALWAYS},
                    cell_integer(analysis->end_ns - analysis->start_ns));
    if (analysis->gaps)
        table_add_field(report->run, (struct column){"recorded_ns", "recorded", UNIT_NS, RANK_ALWAYS},
                        cell_integer(analysis_elapsed_ns(analysis)));
    /* An interval reads the same whether it is shown as it ends or from the finished recording. */
    if (analysis->last_interval < analysis_last_interval(analysis->recording)) {
        table_add_field(report->run, (struct column){"exit_status"}, cell_null());
        table_add_field(report->run, (struct column){"ended_by"}, cell_null());
    }
    add_time_of_day(analysis);
    add_facts(analysis->recording, report->run);
    add_facts(analysis->recording, report->machine);
    AUTO(query) query = QUERY(analysis->recording, "SELECT argument FROM command ORDER BY position");
    while (query_next(query))
        arrput(report->command, xstrdup(query_text(query, 0)));
    if (report->command)
        arrput(report->command, NULL);
}

static char *make_title(const struct analysis *analysis)
{
    enum { TARGET_WIDTH = 200 };
    const struct table *run = analysis->report->run;
    if (analysis->report->is_interval)
        return xasprintf("%.3f to %.3f s", (double)analysis->start_ns / 1e9, (double)analysis->end_ns / 1e9);
    struct cell target = table_get(run, 0, "target"), status = table_get(run, 0, "exit_status");
    AUTO_FREE char *name = text_printable(target.type == CELL_TEXT ? target.text : "a recording");
    int shown = (int)text_fit(name, TARGET_WIDTH);
    char *title = xasprintf("memgazer: %.*s%s, ", shown, name, name[shown] ? "..." : "");
    double runs = cell_number(table_get(run, 0, "runs"));
    if (runs > 1)
        text_append(&title, "means of %.0f runs", runs);
    else
        text_append(&title, "%s",
                    format_quantity((double)(analysis->end_ns - analysis->start_ns), UNIT_NS).text);
    AUTO_FREE char *period = analysis->is_history ? period_describe(analysis) : NULL;
    if (period)
        text_append(&title, " from %s", period);
    if (status.type == CELL_INTEGER && status.integer)
        text_append(&title, ", exit status %lld", (long long)status.integer);
    return title;
}

static void add_losses(struct analysis *analysis)
{
    static const char *const kinds[] = {"events", "stacks", "threads"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int64_t count =
            EXECUTE(analysis->recording,
                    "SELECT sum(count) FROM losses WHERE interval_id BETWEEN ? AND ? AND what = ?",
                    PERIOD(analysis), AS_TEXT(kinds[i]));
        table_add_field(analysis->report->lost, (struct column){kinds[i], NULL, UNIT_COUNT, RANK_ALWAYS},
                        cell_integer(count));
    }
}

static void add_notes(struct analysis *analysis)
{
    AUTO(query) query = QUERY(analysis->recording, "SELECT text FROM notes ORDER BY id");
    while (query_next(query))
        report_add_note(analysis->report, "%s", query_text(query, 0));
    period_add_notes(analysis);
    if (analysis_is_whole(analysis) && !analysis->options->is_live &&
        table_get(analysis->report->run, 0, "ended_by").type == CELL_NULL)
        report_add_note(analysis->report, "The recording stops before the run did: memgazer was killed, or "
                                          "is still writing it.");
}

static struct report *make_report(struct recording *recording, const struct view_options *options)
{
    AUTO(report) report = report_create(NULL);
    struct analysis analysis = {recording, options, report};
    report->is_interval = options->interval != 0;
    const struct query_function same_stack = {"same_stack", analysis_same_stack, &analysis};
    const struct query_function call_site = {"call_site", ledger_call_site, &analysis};
    query_define(recording, &same_stack);
    query_define(recording, &call_site);
    if (!period_find(&analysis))
        return NULL;
    analysis.carried = options->remarks_only ? NULL : carried_memory_find(&analysis);
    add_run(&analysis);
    add_losses(&analysis);
    add_notes(&analysis);
    for (size_t i = 0; !options->remarks_only && i < COUNT_OF(VIEWS); i++)
        if (!options->alerts_only || VIEWS[i].has_alerts)
            VIEWS[i].add(&analysis);
    AUTO_FREE char *title = make_title(&analysis);
    struct cell time = table_get(report->run, 0, "time");
    report->title =
        time.type == CELL_TEXT && !analysis.is_history ? xasprintf("%s %s", time.text, title) : TAKE(title);
    stacks_free(analysis.stacks);
    census_free(analysis.census);
    arrfree(analysis.gaps);
    arrfree(analysis.carried);
    return recording_check(recording) ? TAKE(report) : NULL;
}

struct report *analyse(struct recording *recording, const struct view_options *options)
{
    recording_hold(recording, true);
    struct report *report = make_report(recording, options);
    recording_hold(recording, false);
    return report;
}
