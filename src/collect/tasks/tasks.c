#include "collect/tasks/tasks.h"

#include "base/array.h"
#include "system/cgroups.h"

#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
    uint64_t key;
    row_id row;
    int pid, threads; /* how many of its threads are known */
    uint64_t cgroup_id;
    uint64_t memory_since_ns; /* earlier samples are of the parent's memory */
    struct memory_sample memory;
    bool has_execed, active;
    char name[COMM_BYTES];
};

struct thread {
    uint64_t key, process;
    row_id row;
    char name[COMM_BYTES];
};

struct tasks {
    struct recording *recording;
    struct process *processes; /* map */
    struct thread *threads;    /* map */
    struct {
        uint64_t key;
        char *value;
    } * cgroups;
    uint64_t *active;         /* array of processes */
    uint64_t *gone, *expired; /* arrays of threads: those that went in this interval, and in the last */
    int child;
    int64_t zero_ns;
};

struct tasks *tasks_create(struct recording *recording)
{
    struct tasks *tasks = NEW(tasks);
    tasks->recording = recording;
    return tasks;
}

static void forget_cgroups(struct tasks *tasks)
{
    for (ptrdiff_t i = 0; i < hmlen(tasks->cgroups); i++)
        free(tasks->cgroups[i].value);
    hmfree(tasks->cgroups);
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    forget_cgroups(tasks);
    hmfree(tasks->processes);
    hmfree(tasks->threads);
    arrfree(tasks->active);
    arrfree(tasks->gone);
    arrfree(tasks->expired);
    free(tasks);
}

void tasks_begin(struct tasks *tasks, int child, int64_t zero_ns)
{
    tasks->child = child;
    tasks->zero_ns = zero_ns;
}

static void set_cgroup(struct tasks *tasks, struct process *process, uint64_t id)
{
    enum { CGROUPS_KEPT = 16384 };
    if (hmgeti(tasks->cgroups, id) < 0) {
        if (hmlen(tasks->cgroups) >= CGROUPS_KEPT)
            forget_cgroups(tasks);
        hmput(tasks->cgroups, id, cgroup_find_path(id, process->pid));
    }
    process->cgroup_id = id;
    recording_set_cgroup(tasks->recording, process->row, hmget(tasks->cgroups, id));
}

/* The command's process is forked a moment before time zero, and waits for it. */
static int64_t start_of(const struct tasks *tasks, const struct task_record *record, uint64_t start_ns)
{
    return record->pid == tasks->child ? MAX((int64_t)start_ns, tasks->zero_ns) : (int64_t)start_ns;
}

static void add_process(struct tasks *tasks, const struct task_record *record)
{
    const struct process *parent = hmgetp_null(tasks->processes, record->parent);
    struct process process = {record->process, .pid = record->pid};
    if (record->pid == tasks->child && (int64_t)record->process_start_ns < tasks->zero_ns)
        process.memory_since_ns = UINT64_MAX;
    memcpy(process.name, record->process_name, COMM_BYTES - 1);
    process.row = recording_add_process(
        tasks->recording,
        &(struct process_row){record->pid, record->ppid, parent ? parent->row : 0, process.name,
                              start_of(tasks, record, record->process_start_ns)});
    hmputs(tasks->processes, process);
}

static void add_thread(struct tasks *tasks, struct process *process, const struct task_record *record)
{
    struct thread thread = {record->thread, record->process};
    memcpy(thread.name, record->name, COMM_BYTES - 1);
    thread.row = recording_add_thread(tasks->recording, process->row, record->tid, thread.name,
                                      start_of(tasks, record, record->start_ns));
    hmputs(tasks->threads, thread);
    process->threads++;
}

static bool take_name(char *known, const char *name)
{
    bool differs = strncmp(known, name, COMM_BYTES - 1) != 0;
    memcpy(known, name, COMM_BYTES - 1);
    return differs;
}

static void note_memory(struct tasks *tasks, struct process *process, const struct memory_sample *sample)
{
    if (!process->active)
        arrput(tasks->active, process->key);
    process->active = true;
    if (!sample->time_ns || sample->time_ns < process->memory_since_ns)
        return;
    uint64_t peak = MAX(process->memory.peak, sample->peak);
    if (sample->time_ns > process->memory.time_ns)
        process->memory = *sample;
    process->memory.peak = peak;
}

static void note_exec(struct tasks *tasks, struct process *process, uint64_t time_ns)
{
    recording_set_exec(tasks->recording, process->row, (int64_t)time_ns);
    if (!process->has_execed) {
        process->memory = (struct memory_sample){0};
        process->memory_since_ns = time_ns;
    }
    process->has_execed = true;
}

static void note_exit(struct tasks *tasks, struct process *process, const struct task_record *record)
{
    int status = record->wait_status;
    process->memory.peak = MAX(process->memory.peak, record->exit_peak);
    recording_end_process(tasks->recording, process->row, (int64_t)record->time_ns,
                          WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

bool tasks_apply(struct tasks *tasks, const struct task_record *record)
{
    if (record->event == TASK_GONE) {
        arrput(tasks->gone, record->thread);
        return false;
    }
    bool is_new = hmgeti(tasks->processes, record->process) < 0;
    if (is_new)
        add_process(tasks, record);
    struct process *process = hmgetp(tasks->processes, record->process);
    if (hmgeti(tasks->threads, record->thread) < 0)
        add_thread(tasks, process, record);
    struct thread *thread = hmgetp(tasks->threads, record->thread);

    if (take_name(process->name, record->process_name))
        recording_name_process(tasks->recording, process->row, process->name);
    if (take_name(thread->name, record->name))
        recording_name_thread(tasks->recording, thread->row, thread->name);
    if (process->cgroup_id != record->cgroup_id)
        set_cgroup(tasks, process, record->cgroup_id);
    if (record->event == TASK_EXEC)
        note_exec(tasks, process, record->time_ns);
    note_memory(tasks, process, &record->memory);
    if (record->event == TASK_EXIT || record->event == TASK_PROCESS_EXIT)
        recording_end_thread(tasks->recording, thread->row, (int64_t)record->time_ns);
    if (record->event == TASK_PROCESS_EXIT)
        note_exit(tasks, process, record);
    return is_new;
}

row_id tasks_thread_row(struct tasks *tasks, uint64_t thread)
{
    const struct thread *found = hmgetp_null(tasks->threads, thread);
    return found ? found->row : 0;
}

void tasks_note_activity(struct tasks *tasks, uint64_t thread, const struct memory_sample *memory)
{
    const struct thread *found = hmgetp_null(tasks->threads, thread);
    if (found)
        note_memory(tasks, hmgetp(tasks->processes, found->process), memory);
}

static void write_memory(struct tasks *tasks, struct process *process)
{
    const struct memory_sample *pages = &process->memory;
    int64_t page = getpagesize();
    struct memory_row row = {(int64_t)pages->peak * page, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    if (pages->time_ns)
        row =
            (struct memory_row){row.peak_bytes, (int64_t)pages->anonymous * page, (int64_t)pages->file * page,
                                (int64_t)pages->shared * page, (int64_t)pages->swap * page};
    if (pages->peak)
        recording_set_memory(tasks->recording, process->row, &row);
    process->active = false;
}

static void forget_thread(struct tasks *tasks, uint64_t key)
{
    const struct thread *thread = hmgetp_null(tasks->threads, key);
    if (!thread)
        return;
    uint64_t process = thread->process;
    if (--hmgetp(tasks->processes, process)->threads == 0)
        hmdel(tasks->processes, process);
    hmdel(tasks->threads, key);
}

void tasks_end_interval(struct tasks *tasks)
{
    ARRAY_EACH(key, tasks->active)
        write_memory(tasks, hmgetp(tasks->processes, *key));
    arrfree(tasks->active);
    ARRAY_EACH(key, tasks->expired)
        forget_thread(tasks, *key);
    arrfree(tasks->expired);
    tasks->expired = TAKE(tasks->gone);
}
