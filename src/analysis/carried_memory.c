#include "analysis/carried_memory.h"

#include "base/array.h"
#include "recording/spans.h"

/* Beside max(), SQLite takes bare columns from that row. */
static const char CARRIED_BY_SCAN[] =
    "SELECT process_id, max(interval_id), peak_bytes FROM memory CROSS JOIN processes p ON p.id = process_id "
    "WHERE interval_id < ?1 AND coalesce(end_ns > ?2, true) GROUP BY process_id";
static const char CARRIED_BY_INDEX[] =
    "SELECT p.id, interval_id, peak_bytes FROM processes p CROSS JOIN memory ON process_id = p.id AND "
    "interval_id = (SELECT max(interval_id) FROM memory WHERE process_id = p.id AND interval_id < ?1) "
    "WHERE " SPAN_TOUCHES("p.", "?2", "?2");

struct carried_memory *carried_memory_find(const struct analysis *analysis)
{
    struct carried_memory *carried = NULL;
    if (!analysis->is_part)
        return NULL;
    bool has_index =
        EXECUTE(analysis->recording, "SELECT 1 FROM sqlite_schema WHERE name = 'memory_by_process'");
    AUTO(query)
    query = QUERY(analysis->recording, has_index ? CARRIED_BY_INDEX : CARRIED_BY_SCAN,
                  AS_INTEGER(analysis->first_interval), AS_INTEGER(analysis->start_ns));
    while (query_next(query))
        arrput(carried, ((struct carried_memory){query_integer(query, 0), query_integer(query, 1),
                                                 query_is_null(query, 2) ? -1 : query_integer(query, 2)}));
    return carried;
}
