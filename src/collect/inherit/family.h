/* The target's processes and threads, and their rows. Perf's records and scans of procfs both report them,
 * in either order. A task that has ended is kept until procfs has lost it and its last records are in. */
#pragma once

#include "collect/inherit/books.h"

struct family_thread {
    struct family_process *process;
    pid_t tid;
    char name[TASK_NAME_BYTES];
    int64_t start_ns;
    bool has_ended, is_gone;
    bool awaits_fork; /* a scan found it, so the record of its fork may be yet to come */
    struct task_usage before_run, last_seen;
    struct account account;
    /* Its last counts so far: each meter sends a part for each CPU. */
    struct tally parts[SLOTS_MAX];
    int part_count;
};

struct family_process {
    row_id row;
    pid_t pid;
    char *cgroup;
    int64_t start_ns, end_ns;
    struct family_thread **threads; /* array */
    int live_threads, threads_seen;
    bool is_gone;
    bool has_stirred; /* a thread has started or ended since the last sharing */
    bool is_named;    /* by -p or -t */
    bool is_partial;  /* only chosen threads of it are followed */
    bool is_top;      /* its parent is not in the family, so nobody there inherits its counts */
    struct task_usage before_run;
    struct task_usage own;     /* of all its threads, in the run */
    struct task_usage claimed; /* by the threads that have rows */
    struct task_usage subtree; /* with what it has reaped, since it began */
    struct account others;     /* thread id 0: what `own` has beyond `claimed` */
    int64_t scanned_cpu_ns;    /* its clock at the last scan */
    int64_t earlier_cpu_ns;    /* `own` had this much at the last sharing */
    struct process_memory memory;
};

struct family {
    struct books *books;
    struct family_process **processes; /* array, parents first */
    struct {
        pid_t key;
        struct family_process *value;
    } * by_pid;
    struct {
        pid_t key;
        struct family_thread *value;
    } * by_tid;
    struct task_usage departed; /* the subtrees of top processes that are gone, less all before the run */
    int threads_seen;
    bool has_last_counts; /* perf tells each thread's counts at its exit */
    bool has_all_records; /* so far perf has told of every fork and exit */
};

void family_release(struct family *family);

/* The latest task with that id, or NULL. */
struct family_process *family_find_process(struct family *family, pid_t pid);
struct family_thread *family_find_thread(struct family *family, pid_t tid);

/* An earlier task with the same id is taken to be gone. */
struct family_process *family_add_process(struct family *family, pid_t pid, pid_t ppid, const char *name,
                                          int64_t start_ns);
struct family_thread *family_add_thread(struct family *family, struct family_process *process, pid_t tid,
                                        const char *name, int64_t start_ns);
/* A process has its first thread's name. */
void family_name_thread(struct family *family, struct family_thread *thread, const char *name);
/* A thread that calls exec takes over the id of its process. */
void family_make_leader(struct family *family, struct family_thread *thread);
void family_set_cgroup(struct family *family, struct family_process *process, const char *path);
/* A process ends with its last thread. Ending a thread again corrects the time. */
void family_end_thread(struct family *family, struct family_thread *thread, int64_t end_ns);
void family_revive_thread(struct family *family, struct family_thread *thread);
/* For tasks that procfs no longer shows. They end now, unless they have already. */
void family_lose_thread(struct family *family, struct family_thread *thread);
void family_lose_process(struct family *family, struct family_process *process);
/* Frees the tasks that are gone, so their counts must have been balanced. */
void family_prune(struct family *family);
