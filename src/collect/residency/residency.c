/* Where each process's pages are, read from procfs now and then. A reading stalls the process's calls of
 * mmap, so readings are paid for from a budget, and go first to the process that has changed the most. */
#include "collect/collector.h"

#include "base/array.h"
#include "base/clock.h"
#include "collect/probes/probes.h"
#include "collect/residency/peaks.h"
#include "collect/tasks/tasks.h"
#include "recording/query.h"
#include "system/nodes.h"
#include "system/process.h"

#include <errno.h>
#include <sys/param.h>

/* Budgets are in memgazer's CPU time, so that a busy machine does not use them up. */
static const double POLL_SHARE = 0.015, WORKING_SET_SHARE = 0.05;
static const int64_t POLL_SAVINGS_NS = 10 * NS_PER_MS; /* what a run starts with, and the most it can save */
static const int64_t SWEEP_SAVINGS_NS = 200 * NS_PER_MS;
static const int64_t STALE_NS = NS_PER_S; /* pages move without any change in their number */
static const int64_t NEVER = -1;
enum { READING_PER_SURVEY = 4 }; /* how much more time goes on readings than on choosing whom to read */

struct budget {
    double share;
    int64_t most_ns, credit_ns, paid_until_ns;
};

/* Times count from the run's start. */
struct watched {
    row_id key;
    int pid;
    struct peaks *peaks;
    int64_t resident_bytes, bytes_when_read, read_ns;
    int64_t cleared_ns; /* since when its pages have been marked as referenced */
    bool is_live;
};

struct turn {
    row_id process;
    int64_t urgency;
};

struct sampler {
    struct collect_context *context;
    struct node *nodes;      /* array; empty unless there are several */
    struct watched *watched; /* map */
    struct turn *queue;      /* array, the most urgent last */
    struct budget polls, sweeps;
    int64_t next_survey_in_ns; /* of time spent on readings */
    bool has_procfs, is_ending;
};

static int64_t run_time_ns(const struct sampler *sampler)
{
    return clock_now_ns() - sampler->context->zero_ns;
}

static int64_t cpu_time_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void earn(struct budget *budget, int64_t now_ns)
{
    int64_t earned_ns = (int64_t)((double)(now_ns - budget->paid_until_ns) * budget->share);
    budget->credit_ns = MIN(budget->credit_ns + earned_ns, budget->most_ns);
    budget->paid_until_ns = now_ns;
}

static void *create(struct collect_context *context)
{
    struct sampler *sampler = NEW(sampler);
    *sampler = (struct sampler){
        context, nodes_read(), .polls = {POLL_SHARE, POLL_SAVINGS_NS, POLL_SAVINGS_NS},
        .sweeps = {WORKING_SET_SHARE, SWEEP_SAVINGS_NS, SWEEP_SAVINGS_NS}, .has_procfs = procfs_is_ours()};
    if (arrlen(sampler->nodes) < 2)
        arrfree(sampler->nodes);
    return sampler;
}

static void destroy(void *self)
{
    struct sampler *sampler = self;
    for (ptrdiff_t i = 0; i < hmlen(sampler->watched); i++)
        peaks_free(sampler->watched[i].peaks);
    hmfree(sampler->watched);
    arrfree(sampler->queue);
    arrfree(sampler->nodes);
    free(sampler);
}

static bool start(void *self)
{
    struct sampler *sampler = self;
    struct recording *recording = sampler->context->recording;
    recording_set_integer(recording, "residency.working_set", sampler->context->settings->working_set);
    ARRAY_EACH(node, sampler->nodes) {
        AUTO_FREE char *cpus = cpus_format(&node->cpus);
        EXECUTE(recording, "INSERT INTO nodes VALUES (?, ?)", AS_INTEGER(node->id), AS_TEXT(cpus));
    }
    if (!sampler->has_procfs)
        recording_add_note(recording, "Residency is missing: /proc does not show memgazer's pid namespace. "
                                      "Mount a procfs of that namespace there.");
    else if (sampler->context->settings->working_set)
        recording_add_note(recording, "--working-set cleared the pages' accessed bits in each interval. "
                                      "Under memory pressure, the kernel evicts such pages sooner.");
    return true;
}

/* The marks of a process that began during the run are all its own. */
static void watch(struct sampler *sampler, const struct live_process *process)
{
    struct recording *recording = sampler->context->recording;
    int64_t start_ns =
        EXECUTE(recording, "SELECT start_ns FROM processes WHERE id = ?", AS_INTEGER(process->row));
    struct watched watched = {process->row, process->pid, peaks_create(recording, process->row),
                              .read_ns = NEVER, .cleared_ns = start_ns < 0 ? NEVER : start_ns};
    hmputs(sampler->watched, watched);
}

/* Returns whether any is left. A pid that is kept after its process has gone may come to mean another. */
static bool follow_live_processes(struct sampler *sampler)
{
    AUTO_ARRAY struct live_process *live = tasks_live_processes(sampler->context->tasks);
    ARRAY_EACH(process, live) {
        if (hmgeti(sampler->watched, process->row) < 0)
            watch(sampler, process);
        hmgetp(sampler->watched, process->row)->is_live = true;
    }
    for (ptrdiff_t i = hmlen(sampler->watched) - 1; i >= 0; i--) {
        struct watched each = sampler->watched[i];
        sampler->watched[i].is_live = false;
        if (!each.is_live) {
            peaks_free(each.peaks);
            hmdel(sampler->watched, each.key);
        }
    }
    return live;
}

static int by_urgency(const void *first, const void *second)
{
    const struct turn *a = first, *b = second;
    return (a->urgency > b->urgency) - (a->urgency < b->urgency);
}

/* Queues all processes by size, or else those that have changed, by how much, and then those that are
 * stale, the oldest reading first. */
static void survey(struct sampler *sampler, bool all)
{
    int64_t now_ns = run_time_ns(sampler);
    /* A process's last period is only as long as its last reading makes it. */
    int64_t stale_ns = sampler->context->settings->working_set ? STALE_NS / 5 : STALE_NS;
    arrfree(sampler->queue);
    for (ptrdiff_t i = 0; i < hmlen(sampler->watched); i++) {
        struct watched *each = &sampler->watched[i];
        each->resident_bytes = smaps_estimate_resident_bytes(each->pid);
        if (each->resident_bytes < 0)
            continue;
        int64_t change = llabs(each->resident_bytes - each->bytes_when_read);
        if (all || each->read_ns == NEVER)
            arrput(sampler->queue, ((struct turn){each->key, each->resident_bytes}));
        else if (change > each->bytes_when_read / 64)
            arrput(sampler->queue, ((struct turn){each->key, change}));
        else if (now_ns - each->read_ns >= stale_ns)
            arrput(sampler->queue, ((struct turn){each->key, -each->read_ns}));
    }
    if (sampler->queue)
        qsort(sampler->queue, arrlenu(sampler->queue), sizeof *sampler->queue, by_urgency);
}

static void note_thread_nodes(const struct sampler *sampler, const struct watched *process)
{
    AUTO_ARRAY pid_t *threads = process_list_threads(process->pid);
    ARRAY_EACH(tid, threads) {
        int node = node_of_cpu(sampler->nodes, thread_read_cpu(process->pid, *tid));
        if (node >= 0)
            EXECUTE(sampler->context->recording, "INSERT OR IGNORE INTO thread_nodes VALUES (?, ?, ?)",
                    AS_INTEGER(process->key), AS_INTEGER(*tid), AS_INTEGER(node));
    }
}

/* Each reading replaces the last of the same period, so a process that ends within one still has a row. */
static void note_working_set(const struct sampler *sampler, const struct watched *process,
                             const struct smaps_entry *entries)
{
    int64_t bytes = 0;
    ARRAY_EACH(entry, entries)
        bytes += MAX(entry->referenced_bytes, 0);
    EXECUTE(sampler->context->recording,
            "INSERT INTO working_sets VALUES (?, ?, (SELECT coalesce(max(id), 0) + 1 FROM intervals), ?, ?) "
            "ON CONFLICT (process_id, start_ns) DO UPDATE SET interval_id = excluded.interval_id, "
            "end_ns = excluded.end_ns, bytes = max(bytes, excluded.bytes)",
            AS_INTEGER(process->key), AS_INTEGER(process->cleared_ns), AS_INTEGER(process->read_ns),
            AS_INTEGER(bytes));
}

static void note_refusal(const struct sampler *sampler)
{
    if (errno == EACCES || errno == EPERM)
        recording_add_note(sampler->context->recording,
                           "Residency or the working set is missing for some processes, whose files in "
                           "/proc were refused. Run with sudo.");
}

static void take_reading(const struct sampler *sampler, struct watched *process, bool ends_period)
{
    bool working_set = sampler->context->settings->working_set, has_period = process->cleared_ns != NEVER;
    process->read_ns = run_time_ns(sampler);
    process->bytes_when_read = process->resident_bytes;
    AUTO_SMAPS struct smaps_entry *entries = smaps_read(process->pid);
    if (!entries) {
        note_refusal(sampler);
        return;
    }
    if (working_set && has_period)
        note_working_set(sampler, process, entries);
    if (working_set && (ends_period || !has_period) && !sampler->is_ending) {
        if (smaps_clear_referenced(process->pid))
            process->cleared_ns = run_time_ns(sampler);
        else
            note_refusal(sampler);
    }
    if (sampler->nodes && smaps_add_nodes(process->pid, entries))
        note_thread_nodes(sampler, process);
    peaks_update(process->peaks, entries, process->read_ns, working_set && has_period);
}

/* Reads the queue's processes while the budget lasts. What the last one overdraws is paid back later. */
static void work_off(struct sampler *sampler, struct budget *budget, bool is_sweep)
{
    int64_t began_ns = cpu_time_ns();
    if (!sampler->has_procfs || budget->credit_ns <= 0 || !follow_live_processes(sampler))
        return;
    if (is_sweep || !arrlen(sampler->queue) || sampler->next_survey_in_ns <= 0) {
        survey(sampler, is_sweep);
        sampler->next_survey_in_ns = (1 + READING_PER_SURVEY) * (cpu_time_ns() - began_ns);
    }
    while (arrlen(sampler->queue)) {
        row_id next = arrpop(sampler->queue).process;
        struct watched *process = hmgetp_null(sampler->watched, next);
        if (process)
            take_reading(sampler, process, is_sweep);
        if (cpu_time_ns() - began_ns >= budget->credit_ns)
            break;
    }
    int64_t spent_ns = cpu_time_ns() - began_ns;
    budget->credit_ns -= spent_ns;
    sampler->next_survey_in_ns -= spent_ns;
}

static bool poll_processes(void *self)
{
    struct sampler *sampler = self;
    earn(&sampler->polls, run_time_ns(sampler));
    work_off(sampler, &sampler->polls, false);
    return true;
}

static bool end_interval(void *self, bool last, const struct command_end *end)
{
    struct sampler *sampler = self;
    probes_dispatch(sampler->context->probes); /* to know who still lives */
    earn(&sampler->sweeps, run_time_ns(sampler));
    sampler->is_ending = last;
    if (last)
        sampler->sweeps.credit_ns = SWEEP_SAVINGS_NS;
    if (last || sampler->context->settings->working_set)
        work_off(sampler, &sampler->sweeps, true);
    return true;
}

const struct collector RESIDENCY_COLLECTOR = {
    .name = "residency",
    .uses_bpf = true,
    .create = create,
    .start = start,
    .poll = poll_processes,
    .end_interval = end_interval,
    .destroy = destroy,
};
