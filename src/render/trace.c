/* Chrome's trace JSON, for Perfetto: a chart over time gives counters, and a span or a timed row a slice. */
#include "render/format.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "render/json_values.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A lane is drawn as a thread, with a number beyond any that Linux gives. */
enum { FIRST_LANE_TID = 1 << 23 };

struct track {
    int64_t pid, tid; /* 0 where a row has none */
};

struct trace {
    const struct report *report;
    FILE *out;
    int64_t events;
    struct {
        struct track key;
        int64_t from, to; /* all slices so far lie between these */
    } * tracks;
    struct {
        char *key;
    } * lanes;
};

static int64_t integer_at(const struct table *table, int row, const char *column, int64_t otherwise)
{
    struct cell cell = table_get(table, row, column);
    return cell.type == CELL_INTEGER ? cell.integer : otherwise;
}

static const char *text_at(const struct table *table, int row, const char *column, const char *otherwise)
{
    struct cell cell = column ? table_get(table, row, column) : cell_null();
    return cell.type == CELL_TEXT ? cell.text : otherwise;
}

/* In microseconds, to the nanosecond however long the run is. */
static void put_time(const char *key, int64_t ns, FILE *out)
{
    ns = MAX(ns, 0);
    fprintf(out, "\"%s\": %lld.%03d, ", key, (long long)(ns / 1000), (int)(ns % 1000));
}

/* Leaves the event open for more members. */
static void begin_event(struct trace *trace, char phase, const char *name, struct track track,
                        int64_t time_ns)
{
    fprintf(trace->out,
            "%s\n{\"ph\": \"%c\", \"pid\": %lld, \"tid\": %lld, \"name\": ", trace->events++ ? "," : "",
            phase, (long long)track.pid, (long long)track.tid);
    json_put(json_text(name), trace->out);
    fputs(", ", trace->out);
    put_time("ts", time_ns, trace->out);
}

static void end_event(struct trace *trace, json_t *arguments)
{
    fputs("\"args\": ", trace->out);
    json_put(arguments, trace->out);
    fputc('}', trace->out);
}

/* Names it when it is first met. */
static struct track open_track(struct trace *trace, struct track track, const char *name)
{
    if (hmgeti(trace->tracks, track) < 0) {
        hmputs(trace->tracks, ((typeof(*trace->tracks)){track, INT64_MAX, INT64_MIN}));
        if (name) {
            begin_event(trace, 'M', track.tid == track.pid ? "process_name" : "thread_name", track, 0);
            end_event(trace, json_pack("{so}", "name", json_text(name)));
        }
    }
    return track;
}

static struct track track_of(struct trace *trace, const struct table *table, int row)
{
    int64_t pid = integer_at(table, row, "pid", 0);
    return open_track(trace, (struct track){pid, integer_at(table, row, "tid", pid)},
                      pid ? text_at(table, row, "name", NULL) : "all");
}

static struct track lane_of(struct trace *trace, const struct table *table, int row, const char *label)
{
    int64_t pid = integer_at(table, row, "pid", 0);
    const char *name = text_at(table, row, label, table->name);
    AUTO_FREE char *key = xasprintf("%lld %s", (long long)pid, name);
    if (shgeti(trace->lanes, key) < 0)
        shputs(trace->lanes, (typeof(*trace->lanes)){key});
    return open_track(trace, (struct track){pid, FIRST_LANE_TID + shgeti(trace->lanes, key)}, name);
}

static json_t *row_arguments(const struct table *table, int row)
{
    json_t *arguments = json_object();
    for (int column = 0; column < table_column_count(table); column++) {
        struct cell cell = table_cell(table, row, column);
        AUTO_FREE char *stack = cell.type == CELL_STACK ? stack_describe(cell.stack, 8) : NULL;
        if (cell.type != CELL_NULL)
            json_set_member(arguments, table->columns[column].name,
                            stack ? json_text(stack) : json_cell(cell));
    }
    return arguments;
}

/* Slices of one thread must not overlap, so any that might becomes a pair of asynchronous events. */
static void put_slice(struct trace *trace, struct track track, const struct table *table, int row,
                      const char *label, int64_t from, int64_t to)
{
    typeof(trace->tracks) used = hmgetp(trace->tracks, track);
    const char *name = text_at(table, row, label, table->name);
    from = MAX(from, 0);
    to = MAX(to, from);
    bool is_apart = from >= used->to || to <= used->from;
    int64_t id = trace->events;
    for (const char *phase = is_apart ? "X" : "be"; *phase; phase++) {
        begin_event(trace, *phase, name, track, *phase == 'e' ? to : from);
        fprintf(trace->out, "\"cat\": \"%s\", ", table->name);
        if (is_apart)
            put_time("dur", to - from, trace->out);
        else
            fprintf(trace->out, "\"id\": %lld, ", (long long)id);
        end_event(trace, *phase == 'e' ? json_object() : row_arguments(table, row));
    }
    if (is_apart) {
        used->from = MIN(used->from, from);
        used->to = MAX(used->to, to);
    }
}

static void put_spans(struct trace *trace, const struct table *table, const struct chart *chart)
{
    const struct table *run = trace->report->run;
    int64_t end_ns = integer_at(run, 0, "start_ns", 0) + integer_at(run, 0, "duration_ns", 0);
    for (int row = 0; row < table_row_count(table); row++)
        put_slice(trace,
                  chart->label ? lane_of(trace, table, row, chart->label) : track_of(trace, table, row),
                  table, row, "name", integer_at(table, row, "start_ns", 0),
                  integer_at(table, row, "end_ns", end_ns));
}

static void put_timed_rows(struct trace *trace, const struct table *table)
{
    for (int row = 0; row < table_row_count(table); row++) {
        int64_t from = integer_at(table, row, "time_ns", 0), to;
        if (!__builtin_add_overflow(from, integer_at(table, row, "latency_ns", 0), &to))
            put_slice(trace, track_of(trace, table, row), table, row, "cause", from, to);
    }
}

struct point {
    struct point_key {
        int64_t pid, series, time_ns;
    } key;
    double value;
};

static int by_time(const void *first, const void *second)
{
    int64_t a = ((const struct point *)first)->key.time_ns, b = ((const struct point *)second)->key.time_ns;
    return (a > b) - (a < b);
}

static void add_point(struct point **points, struct point_key key, double value)
{
    value += hmget(*points, key);
    hmput(*points, key, value);
}

/* Turns each series' changes, in order of time, into its levels. */
static void add_up_changes(struct point *points, size_t count)
{
    struct point *levels = NULL;
    for (struct point *point = points; point < points + count; point++) {
        struct point_key series = {point->key.pid, point->key.series};
        add_point(&levels, series, point->value);
        point->value = fabs(hmget(levels, series)) < 1e-9 ? 0 : hmget(levels, series);
    }
    hmfree(levels);
}

static char *series_name(const struct table *table, int row, const struct chart *chart, int column)
{
    bool is_labelled = chart->label && strcmp(chart->label, "name") != 0 && strcmp(chart->label, "pid") != 0;
    int label = is_labelled ? table_find_column(table, chart->label) : -1;
    if (label >= 0 && table_cell(table, row, label).type == CELL_INTEGER)
        return xasprintf("%s %lld", table->columns[label].label ? table->columns[label].label : chart->label,
                         (long long)table_cell(table, row, label).integer);
    return xstrdup(text_at(table, row, is_labelled ? chart->label : NULL, table->columns[column].name));
}

static void put_point(struct trace *trace, const char *title, const char *series, const struct point *point)
{
    bool is_whole = fabs(point->value) < 9e18 && point->value == (double)(int64_t)point->value;
    json_t *arguments = json_object();
    json_set_member(arguments, series,
                    is_whole ? json_integer((int64_t)point->value) : json_cell(cell_real(point->value)));
    begin_event(trace, 'C', title, (struct track){point->key.pid, point->key.pid}, point->key.time_ns);
    end_event(trace, arguments);
}

/* A counter holds its value until the next, so a count falls back to 0 where no period follows its own. */
static void put_counters(struct trace *trace, const struct table *table, const struct chart *chart,
                         int column)
{
    struct {
        char *key;
    } *labels = NULL;
    sh_new_arena(labels);
    struct point *points = NULL;
    for (int row = 0; row < table_row_count(table); row++) {
        if (table_cell(table, row, column).type == CELL_NULL)
            continue;
        AUTO_FREE char *label = series_name(table, row, chart, column);
        if (shgeti(labels, label) < 0)
            shputs(labels, (typeof(*labels)){label});
        struct point_key key = {track_of(trace, table, row).pid, shgeti(labels, label),
                                integer_at(table, row, "start_ns", 0)};
        double value = cell_number(table_cell(table, row, column));
        add_point(&points, key, value);
        key.time_ns = integer_at(table, row, "end_ns", key.time_ns);
        if (!chart->is_level || chart->has_ends)
            add_point(&points, key, chart->has_ends ? -value : 0);
    }
    if (points)
        qsort(points, hmlenu(points), sizeof *points, by_time);
    if (points && chart->has_ends)
        add_up_changes(points, hmlenu(points));
    for (const struct point *point = points; point && point < points + hmlen(points); point++)
        put_point(trace, chart->title, labels[point->key.series].key, point);
    hmfree(points);
    shfree(labels);
}

static bool is_counter(const struct chart *chart)
{
    return chart->kind == CHART_LINES || chart->kind == CHART_STACKED;
}

static void put_chart(struct trace *trace, const struct table *table, const struct chart *chart)
{
    if (chart->kind == CHART_SPANS)
        put_spans(trace, table, chart);
    AUTO_FREE char *names = is_counter(chart) ? xstrdup(chart->values) : NULL;
    for (char *rest = names, *name; (name = strsep(&rest, " "));)
        if (table_find_column(table, name) >= 0)
            put_counters(trace, table, chart, table_find_column(table, name));
}

static void put_findings(struct trace *trace)
{
    ARRAY_EACH(finding, trace->report->findings) {
        begin_event(trace, 'i', finding->id, (struct track){0}, 0);
        fputs("\"s\": \"g\", ", trace->out);
        end_event(trace, json_pack("{ss so so}", "severity", severity_name(finding->severity), "text",
                                   json_text(finding->text), "advice", json_text(finding->advice)));
    }
}

static bool has_timed_rows(const struct table *table)
{
    return table_find_column(table, "latency_ns") >= 0;
}

static bool has_events(const struct table *table)
{
    bool found = has_timed_rows(table);
    for (const struct chart *chart = table->charts; chart && chart->kind; chart++)
        found |= chart->kind == CHART_SPANS || is_counter(chart);
    return found && table_row_count(table);
}

bool render_trace(const struct report *report, const struct render_options *options, FILE *out)
{
    const struct table *only = options->table ? render_choose_table(report, options) : NULL;
    if (options->table && !only)
        return false;
    if (only && !has_events(only))
        return fail_usage(
            "trace draws a timeline, and the table '%s' puts nothing on one. Leave out --table, "
            "or use --format csv",
            only->name);
    struct trace trace = {report, out};
    sh_new_arena(trace.lanes);
    fputs("{\"displayTimeUnit\": \"ns\", \"otherData\": ", out);
    json_put(json_pack("{so so}", "title", json_text(report->title), "totals", json_row(report->totals, 0)),
             out);
    fputs(", \"traceEvents\": [", out);
    put_findings(&trace);
    const struct table *processes = report_find_table(report, "processes");
    for (int row = 0; processes && row < table_row_count(processes); row++)
        track_of(&trace, processes, row);
    ARRAY_EACH(table, report->tables) {
        if (only && *table != only)
            continue;
        if (has_timed_rows(*table))
            put_timed_rows(&trace, *table);
        for (const struct chart *chart = (*table)->charts; chart && chart->kind; chart++)
            put_chart(&trace, *table, chart);
    }
    fputs("\n]}\n", out);
    hmfree(trace.tracks);
    shfree(trace.lanes);
    return true;
}
