#include "analysis/period.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/moment.h"
#include "recording/spans.h"

#include <string.h>
#include <sys/param.h>

static const int64_t SLACK_NS = 2 * NS_PER_S; /* a period's ends may be off by this with no note */

struct interval {
    int64_t id, start_ns, end_ns;
};

static struct interval read_interval(struct recording *recording, const char *sql, int64_t id)
{
    AUTO(query) query = QUERY(recording, sql, AS_INTEGER(id));
    if (!query_next(query))
        return (struct interval){0};
    /* A damaged file may hold anything, and these are added and subtracted. */
    const int64_t most = INT64_C(1) << 61;
    return (struct interval){MIN(query_integer(query, 0), most), MAX(MIN(query_integer(query, 1), most), 0),
                             MAX(MIN(query_integer(query, 2), most), 0)};
}

static struct interval interval_from(struct recording *recording, int64_t id)
{
    return read_interval(recording, "SELECT * FROM intervals WHERE id >= ? ORDER BY id LIMIT 1", id);
}

static struct interval interval_up_to(struct recording *recording, int64_t id)
{
    return read_interval(recording, "SELECT * FROM intervals WHERE id <= ? ORDER BY id DESC LIMIT 1", id);
}

int64_t analysis_interval_at(struct recording *recording, int64_t ns)
{
    int64_t low = 1, high = interval_up_to(recording, INT64_MAX).id + 1;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (interval_from(recording, middle).end_ns > ns)
            high = middle;
        else
            low = middle + 1;
    }
    return interval_from(recording, low).id;
}

static struct calendar read_calendar(struct recording *recording)
{
    int64_t zero_ns = EXECUTE(recording, "SELECT coalesce((SELECT value FROM facts WHERE key = "
                                         "'clock.zero_ns'), (SELECT strftime('%s', value) * 1000000000 FROM "
                                         "facts WHERE key = 'run.started'))");
    zero_ns = zero_ns > 0 && zero_ns < INT64_C(1) << 62 ? zero_ns : 0;
    return (struct calendar){zero_ns, interval_from(recording, 1).start_ns,
                             interval_up_to(recording, INT64_MAX).end_ns};
}

static char *describe(const struct calendar *calendar, int64_t start_ns, int64_t end_ns)
{
    enum { DATE_LENGTH = sizeof "2026-12-25" };
    struct quantity_text start = format_moment(calendar, start_ns), end = format_moment(calendar, end_ns);
    bool is_one_day = calendar->zero_ns && !strncmp(start.text, end.text, DATE_LENGTH);
    return xasprintf("%s to %s", start.text, end.text + (is_one_day ? DATE_LENGTH : 0));
}

char *period_describe(const struct analysis *analysis)
{
    struct calendar calendar = read_calendar(analysis->recording);
    return describe(&calendar, analysis->start_ns, analysis->end_ns);
}

struct quantity_text period_describe_moment(const struct analysis *analysis, int64_t ns)
{
    struct calendar calendar = read_calendar(analysis->recording);
    return format_moment(&calendar, MIN(MAX(ns, 0), INT64_C(1) << 61));
}

static bool fail_outside(struct recording *recording, int64_t from_ns, int64_t to_ns)
{
    struct calendar calendar = read_calendar(recording);
    if (from_ns < calendar.end_ns && to_ns > calendar.start_ns) {
        struct interval after = interval_from(recording, analysis_interval_at(recording, from_ns));
        AUTO_FREE char *gap =
            describe(&calendar, interval_up_to(recording, after.id - 1).end_ns, after.start_ns);
        return fail_usage("nothing was recorded from %s. Name a period that reaches beyond that", gap);
    }
    AUTO_FREE char *held = describe(&calendar, calendar.start_ns, calendar.end_ns);
    return fail_usage("the period %s, which runs from %s (%s)",
                      from_ns >= calendar.end_ns ? "starts after the recording" : "ends before the recording",
                      held, format_quantity((double)(calendar.end_ns - calendar.start_ns), UNIT_NS).text);
}

bool analysis_parse_period(struct recording *recording, const char *from, const char *to, int64_t present_ns,
                           struct view_options *options)
{
    from = from && *from ? from : NULL;
    to = to && *to ? to : NULL;
    struct calendar calendar = read_calendar(recording);
    calendar.now_ns = present_ns - calendar.zero_ns;
    int64_t from_ns = 0, to_ns = INT64_MAX;
    if (!recording_check(recording) || (from && !parse_moment(from, &calendar, NULL, &from_ns)) ||
        (to && !parse_moment(to, &calendar, from ? &from_ns : NULL, &to_ns)))
        return false;
    if (from && to_ns <= from_ns)
        return fail_usage("the period must end after it starts, but '%s' is %s and '%s' is %s", from,
                          format_moment(&calendar, from_ns).text, to, format_moment(&calendar, to_ns).text);
    if ((from || to) && (from_ns >= calendar.end_ns || to_ns <= calendar.start_ns))
        return fail_outside(recording, from_ns, to_ns);
    options->from_ns = MAX(from_ns, 0);
    options->to_ns = to ? to_ns : 0;
    return true;
}

/* Intervals end a little after the full second, so that a period of round times grazes one more. */
static bool is_grazed(struct interval interval, int64_t from_ns, int64_t to_ns)
{
    int64_t shared_ns = MIN(interval.end_ns, to_ns) - MAX(interval.start_ns, from_ns);
    return shared_ns < MIN(interval.end_ns - interval.start_ns, to_ns - from_ns) / 10;
}

bool analysis_find_intervals(struct recording *recording, const struct view_options *options,
                             int64_t *first_id, int64_t *last_id)
{
    *first_id = 1;
    *last_id = analysis_last_interval(recording);
    if (!options->from_ns && !options->to_ns)
        return true;
    int64_t from_ns = MAX(options->from_ns, 0), to_ns = options->to_ns ? options->to_ns : INT64_MAX;
    int64_t at_start = analysis_interval_at(recording, from_ns);
    int64_t at_end = analysis_interval_at(recording, to_ns);
    struct interval first = interval_from(recording, at_start);
    struct interval last = interval_up_to(recording, at_end ? at_end : *last_id);
    if (!at_start || first.start_ns >= to_ns || to_ns <= from_ns)
        return recording_check(recording) && fail_outside(recording, from_ns, to_ns);
    if (first.id < last.id && (last.start_ns >= to_ns || is_grazed(last, from_ns, to_ns)))
        last = interval_up_to(recording, last.id - 1);
    if (first.id < last.id && is_grazed(first, from_ns, to_ns))
        first = interval_from(recording, first.id + 1);
    *first_id = first.id;
    *last_id = last.id;
    return true;
}

static const char INTERVALS[] =
    "SELECT * FROM intervals WHERE id BETWEEN ?1 AND ?2 AND end_ns > start_ns AND start_ns >= 0 ORDER BY id";

static void find_gaps(struct analysis *analysis)
{
    AUTO(query) query = QUERY(analysis->recording, INTERVALS, PERIOD(analysis));
    for (int64_t reached_ns = analysis->start_ns; query_next(query);) {
        if (query_integer(query, 1) > reached_ns)
            arrput(analysis->gaps, ((struct gap){reached_ns, query_integer(query, 1)}));
        reached_ns = MAX(reached_ns, query_integer(query, 2));
    }
}

bool period_find(struct analysis *analysis)
{
    struct recording *recording = analysis->recording;
    int64_t only = analysis->first_interval = analysis->last_interval = analysis->options->interval;
    if (!only && !analysis_find_intervals(recording, analysis->options, &analysis->first_interval,
                                          &analysis->last_interval))
        return false;
    AUTO(query)
    query = QUERY(recording,
                  "SELECT min(start_ns), max(end_ns), min(id), count(*) < max(id) FROM intervals "
                  "WHERE id BETWEEN ? AND ?",
                  PERIOD(analysis));
    if (!query_next(query))
        return true;
    analysis->start_ns = query_integer(query, 0);
    analysis->end_ns = query_integer(query, 1);
    if (analysis->start_ns < 0 || analysis->end_ns < analysis->start_ns)
        return fail("the recording is damaged: its time runs backwards");
    if (only)
        return true;
    analysis->first_interval = MAX(query_integer(query, 2), 1);
    find_gaps(analysis);
    analysis->is_part =
        analysis->first_interval > 1 || analysis->last_interval < analysis_last_interval(recording);
    analysis->is_history = analysis->is_part || analysis->gaps || query_integer(query, 3);
    return true;
}

int64_t analysis_covered_ns(const struct analysis *analysis, int64_t from_ns, int64_t to_ns)
{
    from_ns = MAX(from_ns, analysis->start_ns);
    to_ns = MAX(MIN(to_ns, analysis->end_ns), from_ns);
    int64_t ns = to_ns - from_ns;
    ARRAY_EACH(gap, analysis->gaps)
        if (gap->end_ns > from_ns && gap->start_ns < to_ns)
            ns -= MIN(gap->end_ns, to_ns) - MAX(gap->start_ns, from_ns);
    return ns;
}

int64_t analysis_elapsed_ns(const struct analysis *analysis)
{
    return analysis_covered_ns(analysis, analysis->start_ns, analysis->end_ns);
}

bool analysis_is_whole(const struct analysis *analysis)
{
    return !analysis->report->is_interval && !analysis->is_part;
}

bool analysis_is_coarse(const struct analysis *analysis)
{
    return analysis->is_history && !analysis->options->table;
}

struct analysis *analysis_split_into(const struct analysis *analysis, int most)
{
    struct analysis *parts = NULL;
    int64_t first = analysis->first_interval, elapsed_ns = analysis_elapsed_ns(analysis);
    int64_t ids_each = (MAX(analysis->last_interval, first) - first) / most + 1;
    AUTO(query) query = QUERY(analysis->recording, INTERVALS, PERIOD(analysis));
    for (int64_t before = -1, passed_ns = 0; query_next(query);) {
        struct interval next = {query_integer(query, 0), query_integer(query, 1), query_integer(query, 2)};
        int64_t length_ns = MIN(next.end_ns - next.start_ns, elapsed_ns - passed_ns);
        int64_t number = analysis->is_history ? (passed_ns + length_ns / 2) / (elapsed_ns / most + 1)
                                              : (next.id - first) / ids_each;
        if (!parts || number != before || next.start_ns > arrlast(parts).end_ns) {
            arrput(parts, *analysis);
            arrlast(parts).first_interval = next.id;
            arrlast(parts).start_ns = next.start_ns;
        }
        arrlast(parts).last_interval = next.id;
        arrlast(parts).end_ns = next.end_ns;
        passed_ns += length_ns;
        before = number;
    }
    return parts;
}

struct analysis *analysis_split(const struct analysis *analysis)
{
    return analysis_split_into(analysis, 48);
}

static const struct {
    const char *is_there, *note;
} WHOLE_RUN_ONLY[] = {
    {"SELECT 1 FROM residency LIMIT 1",
     "Residency by mapping is known only for the whole run, and left out."},
    {"SELECT 1 FROM ledgers LIMIT 1", "What each site held at the peak is known only for the whole run, and "
                                      "left out with all that rests on it."},
    {"SELECT EXISTS (SELECT 1 FROM simulated_misses) OR EXISTS (SELECT 1 FROM code_functions)",
     "Simulated misses by data and by function are known only for the whole run, and left out."},
    {"SELECT 1 FROM repeats LIMIT 1", "This is a period of the first run. The others are left out."},
    {"SELECT EXISTS (SELECT 1 FROM regions) OR EXISTS (SELECT 1 FROM data_objects)",
     "The sizes of mappings and objects, and how often each was made, are those of the whole run."},
};

static void add_incidents(struct analysis *analysis)
{
    enum { TOLD_MOST = 5 };
    AUTO(query)
    query = QUERY(analysis->recording,
                  "SELECT time_ns, text, count(*) OVER () FROM incidents WHERE time_ns BETWEEN ?3 AND ?4 "
                  "ORDER BY 1 DESC LIMIT ?5",
                  PERIOD_AND_TIMES(analysis), AS_INTEGER(TOLD_MOST));
    int64_t count = 0;
    for (; query_next(query); count = query_integer(query, 2))
        report_add_note(analysis->report, "At %s, %s",
                        period_describe_moment(analysis, query_integer(query, 0)).text, query_text(query, 1));
    if (count > TOLD_MOST)
        report_add_note(analysis->report,
                        "There were %lld earlier incidents. Name a shorter period to see them.",
                        (long long)count - TOLD_MOST);
}

/* An end of the period that was asked for may have been dropped, or lie in a gap. */
static void note_missing_ends(struct analysis *analysis)
{
    const struct view_options *options = analysis->options;
    struct recording *recording = analysis->recording;
    /* Beside these, the period has only left out an interval that it grazes. */
    bool follows_gap = interval_up_to(recording, analysis->first_interval - 1).end_ns < analysis->start_ns;
    bool precedes_gap = interval_from(recording, analysis->last_interval + 1).start_ns > analysis->end_ns;
    if (options->from_ns && follows_gap && analysis->start_ns - options->from_ns > SLACK_NS)
        report_add_note(analysis->report,
                        "The recording has nothing from %s, where the period was to start, until %s.",
                        period_describe_moment(analysis, options->from_ns).text,
                        period_describe_moment(analysis, analysis->start_ns).text);
    if (precedes_gap && options->to_ns - analysis->end_ns > SLACK_NS)
        report_add_note(analysis->report,
                        "The recording has nothing from %s until %s, where the period was to end.",
                        period_describe_moment(analysis, analysis->end_ns).text,
                        period_describe_moment(analysis, options->to_ns).text);
}

void period_add_notes(struct analysis *analysis)
{
    struct report *report = analysis->report;
    const struct view_options *options = analysis->options;
    if (analysis->gaps)
        report_add_note(
            report, "Nothing was recorded for %s of this period, in %td gap%s. Rates are of the rest.",
            format_quantity((double)(analysis->end_ns - analysis->start_ns - analysis_elapsed_ns(analysis)),
                            UNIT_NS)
                .text,
            arrlen(analysis->gaps), arrlen(analysis->gaps) > 1 ? "s" : "");
    if (report->is_interval)
        return;
    add_incidents(analysis);
    note_missing_ends(analysis);
    int64_t added_ns = MAX(options->from_ns - analysis->start_ns, 0) +
                       (options->to_ns ? MAX(analysis->end_ns - options->to_ns, 0) : 0);
    if (added_ns > MAX((analysis->end_ns - analysis->start_ns) / 10, SLACK_NS))
        report_add_note(report, "The period is %s longer than was asked for, as it takes whole intervals.",
                        format_quantity((double)added_ns, UNIT_NS).text);
    for (size_t i = 0; analysis->is_part && i < COUNT_OF(WHOLE_RUN_ONLY); i++)
        if (EXECUTE(analysis->recording, WHOLE_RUN_ONLY[i].is_there))
            report_add_note(report, "%s", WHOLE_RUN_ONLY[i].note);
}
