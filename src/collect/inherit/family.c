#include "collect/inherit/family.h"

#include "base/array.h"
#include "base/clock.h"

#include <string.h>

static void free_process(struct family_process *process)
{
    ARRAY_EACH(thread, process->threads)
        free(*thread);
    arrfree(process->threads);
    free(process->cgroup);
    free(process);
}

void family_release(struct family *family)
{
    ARRAY_EACH(process, family->processes)
        free_process(*process);
    arrfree(family->processes);
    hmfree(family->by_pid);
    hmfree(family->by_tid);
}

struct family_process *family_find_process(struct family *family, pid_t pid)
{
    return hmget(family->by_pid, pid);
}

struct family_thread *family_find_thread(struct family *family, pid_t tid)
{
    return hmget(family->by_tid, tid);
}

struct family_process *family_add_process(struct family *family, pid_t pid, pid_t ppid, const char *name,
                                          int64_t start_ns)
{
    struct family_process *earlier = family_find_process(family, pid);
    if (earlier)
        family_lose_process(family, earlier);
    const struct family_process *parent = family_find_process(family, ppid);
    struct process_row row = {pid, ppid, parent ? parent->row : 0, name, start_ns};
    struct family_process *process = NEW(process);
    process->row = recording_add_process(family->books->recording, &row);
    process->pid = pid;
    process->start_ns = start_ns;
    process->is_top = !parent;
    family_set_cgroup(family, process, parent ? parent->cgroup : NULL);
    arrput(family->processes, process);
    hmput(family->by_pid, pid, process);
    return process;
}

static void count_alive(struct family_thread *thread, int change)
{
    thread->has_ended = change < 0;
    thread->process->live_threads += change;
    thread->process->has_stirred = true;
}

struct family_thread *family_add_thread(struct family *family, struct family_process *process, pid_t tid,
                                        const char *name, int64_t start_ns)
{
    struct family_thread *earlier = family_find_thread(family, tid);
    if (earlier)
        family_lose_thread(family, earlier);
    struct family_thread *thread = NEW(thread);
    thread->process = process;
    thread->tid = tid;
    thread->start_ns = start_ns;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->account.thread =
        recording_add_thread(family->books->recording, process->row, tid, name, start_ns);
    count_alive(thread, 1);
    process->threads_seen++;
    family->threads_seen++;
    arrput(process->threads, thread);
    hmput(family->by_tid, tid, thread);
    return thread;
}

void family_name_thread(struct family *family, struct family_thread *thread, const char *name)
{
    if (!strcmp(name, thread->name))
        return;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    recording_name_thread(family->books->recording, thread->account.thread, name);
    if (thread->tid == thread->process->pid)
        recording_name_process(family->books->recording, thread->process->row, name);
}

static void forget_tid(struct family *family, const struct family_thread *thread)
{
    if (family_find_thread(family, thread->tid) == thread)
        (void)hmdel(family->by_tid, thread->tid);
}

void family_make_leader(struct family *family, struct family_thread *thread)
{
    struct family_thread *leader = family_find_thread(family, thread->process->pid);
    if (leader)
        family_lose_thread(family, leader);
    forget_tid(family, thread);
    thread->tid = thread->process->pid;
    hmput(family->by_tid, thread->tid, thread);
}

void family_set_cgroup(struct family *family, struct family_process *process, const char *path)
{
    if (!path || (process->cgroup && !strcmp(path, process->cgroup)))
        return;
    free(process->cgroup);
    process->cgroup = xstrdup(path);
    recording_set_cgroup(family->books->recording, process->row, path);
}

void family_end_thread(struct family *family, struct family_thread *thread, int64_t end_ns)
{
    if (!thread->has_ended)
        count_alive(thread, -1);
    recording_end_thread(family->books->recording, thread->account.thread, end_ns);
    struct family_process *process = thread->process;
    if (!process->live_threads && !process->is_partial) {
        process->end_ns = end_ns;
        recording_end_process(family->books->recording, process->row, end_ns, UNKNOWN);
    }
}

void family_revive_thread(struct family *family, struct family_thread *thread)
{
    family_end_thread(family, thread, 0); /* a time of 0 is none */
    count_alive(thread, 1);
}

void family_lose_thread(struct family *family, struct family_thread *thread)
{
    if (!thread->has_ended)
        family_end_thread(family, thread, clock_now_ns());
    thread->is_gone = true;
}

void family_lose_process(struct family *family, struct family_process *process)
{
    ARRAY_EACH(thread, process->threads)
        family_lose_thread(family, *thread);
    for (int kind = 0; kind < USAGE_KINDS && process->is_top && !process->is_gone; kind++)
        family->departed.of[kind] += process->subtree.of[kind];
    process->is_gone = true;
}

static void prune_threads(struct family *family, struct family_process *process)
{
    size_t kept = 0;
    ARRAY_EACH(thread, process->threads) {
        if ((*thread)->is_gone) {
            forget_tid(family, *thread);
            free(*thread);
        } else {
            process->threads[kept++] = *thread;
        }
    }
    arrsetlen(process->threads, kept);
}

void family_prune(struct family *family)
{
    size_t kept = 0;
    ARRAY_EACH(each, family->processes) {
        struct family_process *process = *each;
        prune_threads(family, process);
        if (!process->is_gone || arrlen(process->threads)) {
            family->processes[kept++] = process;
            continue;
        }
        if (family_find_process(family, process->pid) == process)
            (void)hmdel(family->by_pid, process->pid);
        free_process(process);
    }
    arrsetlen(family->processes, kept);
}
