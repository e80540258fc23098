/* Where the pages are: by mapping at its largest, and by process over time. */
#include "analysis/carried_memory.h"
#include "analysis/numa.h"
#include "analysis/period.h"

#include "base/array.h"

#include <inttypes.h>

/* What is smaller is not worth a line of text. */
static const int64_t NOTABLE_BYTES = MIB, NOTABLE_PROCESS_BYTES = 16 * MIB;

static const struct column MEMORY_COLUMNS[] = {
    {"start_ns", "start", UNIT_NS, RANK_ALWAYS},   {"end_ns", "end", UNIT_NS},
    {"pid", NULL, UNIT_NONE, RANK_ALWAYS},         {"name", NULL, UNIT_NONE, RANK_ALWAYS},
    {"resident_bytes", "resident", UNIT_BYTES, 3}, {"anonymous_bytes", "anonymous", UNIT_BYTES, 2},
    {"file_bytes", "file", UNIT_BYTES, 2},         {"shared_bytes", "shared", UNIT_BYTES, 2},
    {"swap_bytes", "swap", UNIT_BYTES, 2},
};
static const struct chart MEMORY_CHARTS[] = {{CHART_STACKED, "Resident and swapped memory",
                                              "anonymous_bytes file_bytes shared_bytes swap_bytes",
                                              .is_level = true},
                                             {0}};
#define READING                                                                                              \
    "pid, name, anonymous_bytes + file_bytes + shared_bytes, anonymous_bytes, file_bytes, shared_bytes, "    \
    "swap_bytes"
static const char CARRIED_ROW[] =
    "SELECT ?3, ?3, " READING
    " FROM memory JOIN processes p ON p.id = process_id WHERE interval_id = ?1 AND process_id = ?2";
static const char MEMORY_ROWS[] =
    "SELECT i.start_ns, i.end_ns, " READING " FROM memory JOIN intervals i ON i.id = interval_id "
    "JOIN processes p ON p.id = process_id WHERE interval_id BETWEEN ? AND ? ORDER BY interval_id, "
    "process_id";
/* The last reading of each process that lives to the step's end. Those that do not would add up to a level
 * that never was. */
static const char STEP_ROWS[] =
    "SELECT ?3, ?4, " READING ", max(interval_id) FROM memory CROSS JOIN processes p ON p.id = process_id "
    "WHERE interval_id BETWEEN ?1 AND ?2 AND coalesce(p.end_ns >= ?4, true) GROUP BY process_id";

static const struct column WORKING_SET_COLUMNS[] = {
    {"start_ns", "start", UNIT_NS, RANK_ALWAYS},
    {"end_ns", "end", UNIT_NS, RANK_ALWAYS},
    {"pid", NULL, UNIT_NONE, RANK_ALWAYS},
    {"name", NULL, UNIT_NONE, RANK_ALWAYS},
    {"working_set_bytes", "working set", UNIT_BYTES, RANK_ALWAYS},
};
static const struct chart WORKING_SET_CHARTS[] = {
    {CHART_STACKED, "Working set", "working_set_bytes", "name", true}, {0}};
static const char WORKING_SET_ROWS[] =
    "SELECT w.start_ns, w.end_ns, pid, name, bytes FROM working_sets w JOIN processes p ON p.id = process_id "
    "WHERE interval_id BETWEEN ? AND ? ORDER BY interval_id, bytes DESC";

static const struct column MAPPING_COLUMNS[] = {
    {"pid", NULL, UNIT_NONE, RANK_ALWAYS},
    {"name", NULL, UNIT_NONE, 8},
    {"mapping", NULL, UNIT_NONE, RANK_ALWAYS, .is_path = true},
    {"permissions", NULL, UNIT_NONE},
    {"read_ns", "read at", UNIT_NS, 9},
    {"size_bytes", "size", UNIT_BYTES, 7},
    {"resident_bytes", "resident", UNIT_BYTES, RANK_ALWAYS},
    {"swap_bytes", "swap", UNIT_BYTES, 4},
    {"huge_share", "huge pages", UNIT_SHARE, 3},
    {"working_set_bytes", "working set", UNIT_BYTES, 2},
};
static const struct column ADDRESS_COLUMN = {"address", NULL, UNIT_NONE, 10};
enum { NODE_RANK = 5, ADDRESS_FIELD = COUNT_OF(MAPPING_COLUMNS), ID_FIELD };
static const char MAPPING_ROWS[] =
    "SELECT pid, p.name, " RESIDENCY_NAME ", permissions, read_ns, size_bytes, resident_bytes, swap_bytes, "
    "1.0 * huge_bytes / resident_bytes, working_set_bytes, address, r.id FROM residency r "
    "JOIN processes p ON p.id = process_id ORDER BY resident_bytes + swap_bytes DESC, r.id";

static void add_readings(struct table *table, struct query *rows)
{
    AUTO(query) query = rows;
    analysis_copy_rows(table, query);
}

static void add_memory(struct analysis *analysis)
{
    struct recording *recording = analysis->recording;
    struct table *table = report_add_table(analysis->report, "memory", "Resident memory");
    table_add_columns(table, MEMORY_COLUMNS, COUNT_OF(MEMORY_COLUMNS));
    table->hidden_in_text = true;
    table->charts = MEMORY_CHARTS;
    ARRAY_EACH(memory, analysis->carried)
        add_readings(table, QUERY(recording, CARRIED_ROW, AS_INTEGER(memory->interval_id),
                                  AS_INTEGER(memory->process_id), AS_INTEGER(analysis->start_ns)));
    if (!analysis_is_coarse(analysis)) {
        add_readings(table, QUERY(recording, MEMORY_ROWS, PERIOD(analysis)));
        return;
    }
    AUTO_ARRAY struct analysis *steps = analysis_split_into(analysis, COARSE_STEPS);
    ARRAY_EACH(step, steps)
        add_readings(table, QUERY(recording, STEP_ROWS, PERIOD_AND_TIMES(step)));
}

/* Returns an array of the nodes. */
static int64_t *add_node_columns(struct recording *recording, struct table *table)
{
    int64_t *nodes = NULL;
    AUTO(query) query = QUERY(recording, "SELECT id FROM nodes ORDER BY id");
    while (query_next(query)) {
        arrput(nodes, query_integer(query, 0));
        AUTO_FREE char *name = xasprintf("node%" PRId64 "_share", arrlast(nodes));
        AUTO_FREE char *label = xasprintf("node %" PRId64, arrlast(nodes));
        table_add_column(table, (struct column){name, label, UNIT_SHARE, NODE_RANK});
    }
    return nodes;
}

static struct cell node_share(struct recording *recording, int64_t mapping, int64_t node)
{
    AUTO(query)
    query = QUERY(recording,
                  "SELECT total(bytes * (node = ?)) / total(bytes) FROM residency_nodes "
                  "WHERE residency_id = ?",
                  AS_INTEGER(node), AS_INTEGER(mapping));
    return query_next(query) ? query_cell(query, 0) : cell_null();
}

static void add_mappings(struct analysis *analysis)
{
    struct recording *recording = analysis->recording;
    bool is_notable =
        EXECUTE(recording,
                "SELECT 1 FROM residency WHERE swap_bytes >= ?1 OR huge_bytes >= ?1 OR working_set_bytes "
                "IS NOT NULL OR (resident_bytes >= ?2 AND EXISTS (SELECT 1 FROM nodes)) LIMIT 1",
                AS_INTEGER(NOTABLE_BYTES), AS_INTEGER(NOTABLE_PROCESS_BYTES));
    if (!is_notable && !analysis_wants(analysis, "residency"))
        return;
    struct table *table = report_add_table(analysis->report, "residency", "Mappings at their largest");
    table->hidden_in_text = !is_notable;
    table->rows_in_text = analysis->options->table ? 0 : 5;
    table_add_columns(table, MAPPING_COLUMNS, COUNT_OF(MAPPING_COLUMNS));
    table_add_column(table, ADDRESS_COLUMN);
    AUTO_ARRAY int64_t *nodes = add_node_columns(recording, table);
    AUTO(query) query = QUERY(recording, MAPPING_ROWS);
    while (query_next(query)) {
        for (int field = 0; field < ADDRESS_FIELD; field++)
            table_add_cell(table, query_cell(query, field));
        table_add_cell(table, cell_address((uint64_t)query_integer(query, ADDRESS_FIELD)));
        ARRAY_EACH(node, nodes)
            table_add_cell(table, node_share(recording, query_integer(query, ID_FIELD), *node));
    }
}

/* Says what the readings missed: always in the source, and in a note if it is much. */
static void describe_readings(struct analysis *analysis, bool has_working_set)
{
    AUTO(query)
    query = QUERY(analysis->recording,
                  "SELECT count(*), total(read IS NULL), total(peak - coalesce(read, 0) >= max(?, peak / 4)) "
                  "FROM (SELECT process_id, max(peak_bytes) AS peak FROM memory WHERE process_id GROUP BY 1) "
                  "LEFT JOIN (SELECT process_id, total(resident_bytes + swap_bytes) AS read FROM residency "
                  "GROUP BY 1) USING (process_id)",
                  AS_INTEGER(NOTABLE_PROCESS_BYTES));
    if (!query_next(query))
        return;
    int64_t missed = query_integer(query, 2);
    AUTO_FREE char *note =
        xasprintf("Of %" PRId64 " active processes, %" PRId64 " were never read, and for %" PRId64
                  " the readings missed over a quarter of the peak memory",
                  query_integer(query, 0), query_integer(query, 1), missed);
    report_set_source(
        analysis->report, "residency.resident_bytes",
        (struct source){SOURCE_SAMPLED, .note = query_integer(query, 1) || missed ? note : NULL});
    struct source absent = {.reason = "it was not asked for", .remedy = "add --working-set"};
    report_set_source(analysis->report, "residency.working_set_bytes",
                      has_working_set ? (struct source){SOURCE_SAMPLED} : absent);
    const struct table *table = report_find_table(analysis->report, "residency");
    if (missed && table && (!table->hidden_in_text || analysis->options->table))
        report_add_note(analysis->report, "Residency is read now and then. %s.", note);
}

void view_residency(struct analysis *analysis)
{
    struct cell working_set = recording_number(analysis->recording, "residency.working_set");
    bool collected = working_set.type == CELL_INTEGER;
    /* Every recording has the memory of its processes, but other commands show it only when asked. */
    const struct view_options *options = analysis->options;
    if ((collected || options->table || options->illustrated) && analysis_wants(analysis, "memory"))
        add_memory(analysis);
    if (!collected)
        return;
    if (analysis_is_whole(analysis)) {
        add_mappings(analysis);
        describe_readings(analysis, working_set.integer);
        find_remote_memory(analysis);
    }
    if (working_set.integer)
        analysis_add_query(analysis, (struct table){"working_set", "Working set"}, WORKING_SET_COLUMNS,
                           COUNT_OF(WORKING_SET_COLUMNS), WORKING_SET_ROWS, NULL)
            ->charts = WORKING_SET_CHARTS;
}
