#include "analysis/numa.h"

#include <inttypes.h>

static const int64_t LEAST_REMOTE_BYTES = 4 * MIB;
enum { MOST_FINDINGS = 3 };

/* A process is at home on a node if its threads were never seen on another, and if those that were not seen
 * at all lived for at most a tenth of its time. Executables and libraries do not count: they lie where the
 * first process to read them put them, and the caches hold what is used of them. */
static const char REMOTE_PROCESSES[] =
    "WITH homes AS (SELECT process_id, min(node) AS home FROM thread_nodes GROUP BY 1 "
    "    HAVING min(node) = max(node)), "
    "placed AS (SELECT process_id, home, r.id, " RESIDENCY_NAME " AS mapping, address, total(bytes) AS held, "
    "    total(bytes * (node != home)) AS remote "
    "    FROM homes JOIN residency r USING (process_id) JOIN residency_nodes ON residency_id = r.id "
    "    WHERE (process_id, r.name) NOT IN (SELECT process_id, name FROM residency "
    "        WHERE permissions LIKE '__xp' AND name LIKE '/%') GROUP BY r.id) "
    /* With one max(), SQLite takes the bare columns from the row that has it. */
    "SELECT pid, p.name, home, total(remote), total(held), max(remote), mapping, address "
    "FROM placed JOIN processes p ON p.id = process_id GROUP BY p.id "
    "HAVING total(remote) >= ?2 AND total(remote) > total(held) / 10 "
    "AND (SELECT total(coalesce(t.end_ns, ?1) - max(t.start_ns, 0)) FROM threads t "
    "    WHERE t.process_id = p.id AND t.tid AND NOT EXISTS (SELECT 1 FROM thread_nodes n "
    "        WHERE n.process_id = p.id AND n.tid = t.tid)) <= (coalesce(p.end_ns, ?1) - max(p.start_ns, 0)) "
    "/ 10 "
    "ORDER BY total(remote) DESC LIMIT ?3";
enum { PID, NAME, HOME, REMOTE_BYTES, HELD_BYTES, MAPPING_BYTES, MAPPING, ADDRESS };

void find_remote_memory(struct analysis *analysis)
{
    AUTO(query)
    row = QUERY(analysis->recording, REMOTE_PROCESSES, AS_INTEGER(analysis->end_ns),
                AS_INTEGER(LEAST_REMOTE_BYTES), AS_INTEGER(MOST_FINDINGS));
    while (query_next(row)) {
        double share = (double)query_integer(row, REMOTE_BYTES) / (double)query_integer(row, HELD_BYTES);
        int64_t home = query_integer(row, HOME);
        AUTO_FREE char *text = xasprintf(
            "%s (pid %" PRId64 ") runs on NUMA node %" PRId64 ", but %s of its data is on other nodes, where "
            "each cache miss takes longer. The largest part is %s of %s at 0x%" PRIx64 ".",
            query_text(row, NAME), query_integer(row, PID), home, format_quantity(share, UNIT_SHARE).text,
            format_quantity((double)query_integer(row, MAPPING_BYTES), UNIT_BYTES).text,
            query_text(row, MAPPING), (uint64_t)query_integer(row, ADDRESS));
        AUTO_FREE char *advice = xasprintf(
            "A page is placed where it is first touched, so pin threads before they allocate, or start the "
            "program with `numactl --cpunodebind=%" PRId64 " --membind=%" PRId64 "`. `migratepages` moves "
            "the pages of a running process.",
            home, home);
        report_add_finding(analysis->report, "numa-remote", SEVERITY_WARNING, text, advice);
    }
}
