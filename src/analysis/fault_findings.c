/* What is wrong with a program's paging. Each rule looks at the faults of one cause in one region, and speaks
 * only if they take a real share of their process's time. docs/faults.md has the limits. */
#include "analysis/fault_view.h"

#include "base/clock.h"
#include "base/fault_cause.h"
#include "base/text.h"

#include <string.h>

enum { FINDINGS_OF_A_KIND = 2, CANDIDATES = 200 };
static const double LEAST_SHARE = 0.05, WARNING_SHARE = 0.15;
static const int64_t LEAST_NS = 2 * NS_PER_MS, LARGE_BYTES = 32 * MIB;

struct evidence {
    enum fault_cause cause;
    bool is_file;
    int64_t count, major, jumps, total_ns;
    int64_t touched_bytes; /* a base page for each fault */
    int64_t maps, largest_bytes, peak_bytes;
    const char *mapping;
};

#define BYTES(value) format_quantity((double)(value), UNIT_BYTES).text
#define COUNT(value) format_grouped(value).text

/* Each rule returns what is wrong, or NULL, and may lower the share of the time that could be saved. */
typedef char *rule(const struct evidence *evidence, double *savable);

static char *find_churn(const struct evidence *e, double *savable)
{
    if ((e->cause != CAUSE_FIRST_TOUCH && e->cause != CAUSE_FILE_CACHED) || e->touched_bytes < LARGE_BYTES ||
        e->touched_bytes / 4 < e->peak_bytes)
        return NULL;
    *savable = 1 - (double)e->peak_bytes / (double)e->touched_bytes;
    if (e->maps < 4)
        return xasprintf("Pages of %s are given back and touched again: %s faults on at most %s", e->mapping,
                         COUNT(e->count), BYTES(e->peak_bytes));
    return xasprintf(
        "%s is mapped, touched and unmapped over and over: %s times, with %s faults on at most %s at once",
        e->mapping, COUNT(e->maps), COUNT(e->count), BYTES(e->peak_bytes));
}

static char *find_scatter(const struct evidence *e, double *savable)
{
    if ((e->cause != CAUSE_FIRST_TOUCH && e->cause != CAUSE_FILE_CACHED) || e->largest_bytes < LARGE_BYTES ||
        e->count < 2000 || e->jumps < e->count / 3 * 2)
        return NULL;
    return xasprintf("%s faults are scattered over the %s of %s, %.0f%% of them far from the ones before",
                     COUNT(e->count), BYTES(e->largest_bytes), e->mapping,
                     100.0 * (double)e->jumps / (double)e->count);
}

static char *find_small_pages(const struct evidence *e, double *savable)
{
    if (e->cause != CAUSE_FIRST_TOUCH || e->touched_bytes < LARGE_BYTES || e->largest_bytes < LARGE_BYTES)
        return NULL;
    return xasprintf("%s of %s is brought in one small page at a time, in %s faults", BYTES(e->touched_bytes),
                     e->mapping, COUNT(e->count));
}

static char *find_disk_reads(const struct evidence *e, double *savable)
{
    if (e->cause != CAUSE_FILE_READ || e->count < 20 || e->total_ns < 10 * LEAST_NS)
        return NULL;
    return xasprintf("%s major faults wait for %s to be read from disk", COUNT(e->count), e->mapping);
}

static char *find_swapping(const struct evidence *e, double *savable)
{
    if (e->cause != CAUSE_SWAP_IN || e->count < 50)
        return NULL;
    return xasprintf("%s was swapped out, and comes back in %s faults, %s of them major", e->mapping,
                     COUNT(e->count), COUNT(e->major));
}

static char *find_fork_copies(const struct evidence *e, double *savable)
{
    if (e->cause != CAUSE_COPY_ON_WRITE || e->is_file || e->touched_bytes < LARGE_BYTES / 4 ||
        e->peak_bytes < LARGE_BYTES / 4)
        return NULL;
    return xasprintf("%s of %s is written after a fork, in %s copy-on-write faults", BYTES(e->touched_bytes),
                     e->mapping, COUNT(e->count));
}

/* The first that speaks has the region. */
static const struct {
    const char *id;
    rule *find;
    const char *advice;
} RULES[] = {
    {"fault-churn", find_churn,
     "keep the memory and use it again. If it is malloc that gives it back, run with "
     "MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=1073741824"},
    {"fault-scattered", find_scatter,
     "if most of it is needed in the end, bring it in at once (MAP_POPULATE) or in huge pages "
     "(MADV_HUGEPAGE). If "
     "little is, pack the data closer, or sort the accesses."},
    {"fault-small-pages", find_small_pages,
     "ask for huge pages with madvise(MADV_HUGEPAGE), or for malloc with "
     "GLIBC_TUNABLES=glibc.malloc.hugetlb=1; or "
     "prefault it with MAP_POPULATE or MADV_POPULATE_WRITE. The pages must still be cleared."},
    {"fault-major", find_disk_reads,
     "read ahead with madvise(MADV_WILLNEED) or MAP_POPULATE, or leave more memory for the page cache. A "
     "second "
     "run shows whether the cache was merely cold."},
    {"fault-swap", find_swapping,
     "give the machine or the cgroup more memory, make the data smaller, or mlock what must stay."},
    {"fault-fork-copy", find_fork_copies,
     "start programs with posix_spawn, use threads, or keep what is written apart from what the processes "
     "share."},
};

static const char CANDIDATE_REGIONS[] =
    "WITH cpu AS (SELECT process_id, sum(value) AS ns FROM thread_counts JOIN threads ON threads.id = "
    "thread_id "
    "  WHERE interval_id BETWEEN ?1 AND ?2 AND counter_id = (SELECT id FROM counters WHERE name = 'cpu_ns') "
    "GROUP BY 1), "
    "sums AS (SELECT region_id, cause, sum(count) AS count, sum(count * is_major) AS major, sum(jumps) AS "
    "jumps, "
    "  sum(total_ns) AS ns, sum(total_ns * is_major) AS waited_ns" FAULTS_IN_PERIOD " GROUP BY 1, 2) "
    "SELECT region_id, cause, kind = 'file', count, major, jumps, sums.ns, "
    "  count * (SELECT value FROM facts WHERE key = 'machine.page_bytes'), maps, largest_bytes, peak_bytes, "
    "  max(coalesce(cpu.ns, 0) + waited_ns, sums.ns), name "
    "FROM sums JOIN regions r ON r.id = region_id LEFT JOIN cpu ON cpu.process_id = r.process_id "
    "LEFT JOIN processes p ON p.id = r.process_id WHERE sums.ns >= ?3 ORDER BY sums.ns DESC LIMIT ?4";

static struct evidence read_evidence(struct query *row)
{
    struct evidence evidence = {CAUSE_OTHER, query_integer(row, 2)};
    for (int cause = 0; cause < CAUSE_COUNT; cause++)
        evidence.cause =
            strcmp(cause_name(cause), query_text(row, 1)) ? evidence.cause : (enum fault_cause)cause;
    int64_t *fields[] = {&evidence.count,         &evidence.major,         &evidence.jumps,
                         &evidence.total_ns,      &evidence.touched_bytes, &evidence.maps,
                         &evidence.largest_bytes, &evidence.peak_bytes};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *fields[i] = query_integer(row, 3 + (int)i);
    return evidence;
}

static const struct frame *costliest_stack(struct analysis *analysis, struct query *row)
{
    return analysis_stack(
        analysis, EXECUTE(analysis->recording,
                          "SELECT stack_id" FAULTS_IN_PERIOD " AND region_id = ?3 AND cause = ?4 "
                          "GROUP BY same_stack(stack_id) ORDER BY sum(total_ns) DESC LIMIT 1",
                          PERIOD(analysis), AS_INTEGER(query_integer(row, 0)), AS_TEXT(query_text(row, 1))));
}

static void judge(struct analysis *analysis, struct query *row, int told[COUNT_OF(RULES)])
{
    struct evidence evidence = read_evidence(row);
    double share = (double)evidence.total_ns / (double)query_integer(row, 11), savable = 1;
    if (!(share >= LEAST_SHARE))
        return;
    AUTO_FREE char *mapping = region_label(analysis, query_integer(row, 0), NULL);
    evidence.mapping = mapping;
    AUTO_FREE char *text = NULL;
    size_t which = 0;
    while (which < COUNT_OF(RULES) && !(text = RULES[which].find(&evidence, &savable)))
        which++;
    if (!text || told[which]++ >= FINDINGS_OF_A_KIND)
        return;
    int64_t saving_ns = (int64_t)((double)evidence.total_ns * (savable > 0 && savable < 1 ? savable : 1));
    text_append(&text, ". They take %.0f%% of the time of %s; up to %s could be saved.", share * 100,
                query_text(row, 12), format_quantity((double)saving_ns, UNIT_NS).text);
    struct finding *finding = report_add_finding(analysis->report, RULES[which].id,
                                                 share >= WARNING_SHARE ? SEVERITY_WARNING : SEVERITY_INFO,
                                                 text, RULES[which].advice);
    finding->saving_ns = saving_ns;
    finding->stack = costliest_stack(analysis, row);
}

void add_fault_findings(struct analysis *analysis)
{
    int told[COUNT_OF(RULES)] = {0};
    AUTO(query)
    row = QUERY(analysis->recording, CANDIDATE_REGIONS, PERIOD(analysis), AS_INTEGER(LEAST_NS),
                AS_INTEGER(CANDIDATES));
    while (query_next(row))
        judge(analysis, row, told);
}
