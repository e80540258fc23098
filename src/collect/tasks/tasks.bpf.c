/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Follows the target's threads through fork, exec, rename and exit. */
#include "collect/tasks/tasks.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u8);
} tasks_wanted SEC(".maps");

enum { FILE_NAME_BYTES = 128 };

/* Takes a kernel address as a number. It is global so that the verifier walks its loop only once. */
__noinline int tasks_name_matches(__u64 address)
{
    unsigned char name[FILE_NAME_BYTES] = {0};
    if (bpf_probe_read_kernel_str(name, sizeof name, (void *)address) <= 0)
        return false;
    __u64 state = 1;
    for (int i = 0; i < FILE_NAME_BYTES && name[i]; i++)
        state = (state << 1 & tasks_settings.name.takes[name[i]]) | (state & tasks_settings.name.stars);
    return (state & tasks_settings.name.accepts) != 0;
}

static __always_inline bool name_matches(const void *name)
{
    return tasks_name_matches(address_of(name));
}

static __always_inline bool is_wanted(__u32 id)
{
    return bpf_map_lookup_elem(&tasks_wanted, &id);
}

static __always_inline bool is_memgazer(struct task_struct *task)
{
    return task->tgid == tasks_own_tgid;
}

static __always_inline bool has_wanted_name(struct task_struct *task)
{
    struct task_struct *leader = task->group_leader;
    return name_matches(__builtin_preserve_access_index(task->comm)) ||
           name_matches(__builtin_preserve_access_index(leader->comm)) ||
           name_matches(task->mm->exe_file->f_path.dentry->d_name.name);
}

/* For a thread that was there before memgazer. */
static __always_inline bool belongs(struct task_struct *task)
{
    switch (tasks_settings.selection) {
    case SELECT_IDS:
        return !is_memgazer(task) &&
               (is_wanted(task_visible_id(task->group_leader)) ||
                is_wanted(task_visible_id(task) | WANTED_THREAD) || tasks_find(task->real_parent));
    case SELECT_NAME:
        return !is_memgazer(task) && (has_wanted_name(task) || tasks_find(task->real_parent));
    case SELECT_CGROUP:
        return task_in_cgroup(task);
    default:
        return tasks_settings.selection == SELECT_ALL;
    }
}

SEC("raw_tp")
int tasks_locate(void *context)
{
    struct task_struct *task = current_task();
    tasks_level = task->thread_pid->level;
    tasks_namespace = pid_number_at(task->thread_pid, tasks_level).namespace;
    tasks_own_tgid = task->tgid;
    return 0;
}

/* When its output is full, the kernel calls it again for the same task. */
SEC("iter/task")
int tasks_seed(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || tasks_find(task) || !task_may_join(task) || !belongs(task))
        return 0;
    struct followed followed = task_identify(task);
    struct task_record record;
    task_describe(task, &followed, TASK_SEEN, &record);
    if (bpf_seq_write(context->meta->seq, &record, sizeof record) == 0)
        tasks_insert(task);
    return 0;
}

static __always_inline bool child_belongs(struct task_struct *parent, struct task_struct *child)
{
    switch (tasks_settings.selection) {
    case SELECT_CHILDREN:
        return tasks_find(parent) || (is_memgazer(parent) && !is_memgazer(child));
    case SELECT_IDS:
    case SELECT_NAME:
        return tasks_find(parent);
    default:
        return belongs(child);
    }
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(tasks_fork, struct task_struct *parent, struct task_struct *child)
{
    struct followed *followed;
    if (child_belongs(parent, child) && task_visible_id(child) && (followed = tasks_insert(child))) {
        followed->awaits_exec = child->pid == child->tgid;
        task_announce(child, followed, TASK_SEEN);
    }
    return 0;
}

static __always_inline bool joins_by_name(struct task_struct *task, const void *name)
{
    return tasks_settings.selection == SELECT_NAME && !is_memgazer(task) && task_may_join(task) &&
           name_matches(name);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(tasks_exec, struct task_struct *task)
{
    struct followed *followed = tasks_selected(task);
    if (!followed && joins_by_name(task, task->mm->exe_file->f_path.dentry->d_name.name) &&
        (followed = tasks_insert(task)))
        followed->awaits_exec = true;
    if (!followed)
        return 0;
    if (followed->awaits_exec)
        followed->inherited_peak = task->signal->maxrss;
    followed->awaits_exec = false;
    task_announce(task, followed, TASK_EXEC);
    return 0;
}

/* An exec passes here too. Depending on the kernel, the task has its new name already or not yet. */
SEC("tp_btf/task_rename")
int BPF_PROG(tasks_rename, struct task_struct *task, const char *name)
{
    struct followed *followed = tasks_find(task);
    if (!followed && joins_by_name(task, name) && (followed = tasks_insert(task)))
        followed->awaits_exec = true;
    if (!followed)
        return 0;
    struct task_record record;
    task_describe(task, followed, TASK_RENAME, &record);
    bpf_probe_read_kernel_str(record.name, sizeof record.name, name);
    if (task->pid == task->tgid)
        __builtin_memcpy(record.process_name, record.name, sizeof record.name);
    task_send(&record);
    return 0;
}

SEC("tp_btf/cgroup_attach_task")
int BPF_PROG(tasks_move, struct cgroup *cgroup, const char *path, struct task_struct *task)
{
    struct followed *followed = tasks_selected(task);
    if (followed)
        task_announce(task, followed, TASK_SEEN);
    return 0;
}

/* Before Linux 6.16 the exit tracepoint comes after the memory has gone. This one is there from 5.19 on. */
SEC("raw_tp/exit_mmap")
int BPF_PROG(tasks_last_memory, struct mm_struct *mm)
{
    struct task_struct *task = current_task();
    struct followed *followed = task->flags & PF_EXITING ? tasks_find(task) : NULL;
    long pages[MM_COUNTERS];
    if (followed)
        followed->exit_peak = mm_read_pages(mm, pages);
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(tasks_exit, struct task_struct *task)
{
    struct followed *followed = tasks_find(task);
    if (!followed)
        return 0;
    struct signal_struct *signal = task->signal;
    struct task_record record;
    task_describe(task, followed, signal->live.counter ? TASK_EXIT : TASK_PROCESS_EXIT, &record);
    record.wait_status = signal->flags & SIGNAL_GROUP_EXIT ? signal->group_exit_code : task->exit_code;
    struct followed *leader = tasks_find(task->group_leader);
    __u64 kept_peak = signal->maxrss;
    record.exit_peak = leader && kept_peak > leader->inherited_peak ? kept_peak : followed->exit_peak;
    task_send(&record);
    return 0;
}

SEC("tp_btf/sched_process_free")
int BPF_PROG(tasks_free, struct task_struct *task)
{
    struct followed *followed = tasks_find(task);
    if (!followed)
        return 0;
    struct task_record record = {RECORD_TASK, TASK_GONE, .thread = followed->thread};
    __u64 address = (__u64)task;
    bpf_map_delete_elem(&tasks_followed, &address);
    task_send(&record);
    return 0;
}
