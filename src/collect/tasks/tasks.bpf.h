/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Which threads belong to the target. Other collectors' programs ask tasks_selected. */
#pragma once

#include "collect/probes/ring.bpf.h"
#include "collect/tasks/shared.h"

struct followed {
    __u64 thread, process;
    __u64 inherited_peak; /* what the process had before its first exec, which the kernel keeps counting */
    __u64 exit_peak;
    bool awaits_exec;
};

/* By the address of the task, which holds until sched_process_free. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16);
    __type(key, __u64);
    __type(value, struct followed);
} tasks_followed SEC(".maps");

const volatile struct tasks_settings tasks_settings = {0};

/* memgazer's own pid namespace, and its id in the outermost one. */
__u64 tasks_namespace = 0;
__u32 tasks_level = 0;
__s32 tasks_own_tgid = 0;
__u64 tasks_lost_threads = 0;

static __always_inline struct followed *tasks_find(struct task_struct *task)
{
    __u64 address = (__u64)task;
    return bpf_map_lookup_elem(&tasks_followed, &address);
}

static __always_inline __u64 task_key(struct task_struct *task)
{
    return (__u64)task->pid << 42 | (task->start_time & ((1ULL << 42) - 1));
}

/* 0 if the task is outside memgazer's pid namespace. */
static __noinline int task_visible_id(struct task_struct *task)
{
    if (!tasks_level)
        return task->pid;
    struct pid *pid = task->thread_pid;
    struct pid_number number = pid_number_at(pid, tasks_level);
    return pid->level >= tasks_level && number.namespace == tasks_namespace ? number.id : 0;
}

static __noinline void task_sample_memory(struct task_struct *task, struct memory_sample *sample)
{
    struct mm_struct *mm = task->mm;
    long pages[MM_COUNTERS] = {0};
    if (!mm)
        return;
    __u64 peak = mm_read_pages(mm, pages);
    *sample = (struct memory_sample){bpf_ktime_get_ns(),   peak,
                                     pages[MM_ANONPAGES],  pages[MM_FILEPAGES],
                                     pages[MM_SHMEMPAGES], pages[MM_SWAPENTS]};
}

static __noinline void task_describe(struct task_struct *task, const struct followed *followed,
                                     enum task_event event, struct task_record *record)
{
    struct task_struct *leader = task->group_leader, *parent = task->real_parent->group_leader;
    *record = (struct task_record){
        .type = RECORD_TASK,
        .event = event,
        .time_ns = bpf_ktime_get_ns(),
        .thread = followed->thread,
        .process = followed->process,
        .parent = task_key(parent),
        .start_ns = task->start_time,
        .process_start_ns = leader->start_time,
        .cgroup_id = leader->cgroups->dfl_cgrp->kn->id,
        .tid = task_visible_id(task),
        .pid = task_visible_id(leader),
        .ppid = task_visible_id(parent),
        .live_threads = task->signal->live.counter,
    };
    bpf_core_read(record->name, sizeof record->name, &task->comm);
    bpf_core_read(record->process_name, sizeof record->process_name, &leader->comm);
    task_sample_memory(task, &record->memory);
}

static __always_inline void task_send(struct task_record *record)
{
    if (!ring_send(record, sizeof *record))
        count_lost_event();
}

static __always_inline struct followed task_identify(struct task_struct *task)
{
    return (struct followed){task_key(task), task_key(task->group_leader)};
}

/* NULL if there is no room. */
static __always_inline struct followed *tasks_insert(struct task_struct *task)
{
    __u64 address = (__u64)task;
    struct followed followed = task_identify(task);
    long error = bpf_map_update_elem(&tasks_followed, &address, &followed, BPF_NOEXIST);
    if (error && (int)error != -EEXIST)
        __sync_fetch_and_add(&tasks_lost_threads, 1);
    return tasks_find(task);
}

static __noinline void task_announce(struct task_struct *task, const struct followed *followed,
                                     enum task_event event)
{
    struct task_record record;
    task_describe(task, followed, event, &record);
    task_send(&record);
}

static __always_inline bool task_in_cgroup(struct task_struct *task)
{
    enum { DEPTH = 24 };
    struct cgroup_subsys_state *state = task->cgroups->dfl_cgrp->self.parent;
    if (task->cgroups->dfl_cgrp->kn->id == tasks_settings.cgroup_id)
        return true;
    for (int i = 0; i < DEPTH && state; i++, state = state->parent)
        if (state->cgroup->kn->id == tasks_settings.cgroup_id)
            return true;
    return false;
}

static __always_inline bool task_may_join(struct task_struct *task)
{
    return !(task->flags & PF_EXITING) && task_visible_id(task);
}

static __always_inline bool tasks_cpu_selected(void)
{
    __u32 cpu = bpf_get_smp_processor_id();
    return !tasks_settings.some_cpus || tasks_settings.cpus[cpu / 64 % 128] >> (cpu % 64) & 1;
}

/* NULL unless the thread belongs to the target now. Threads move in and out of a cgroup at any time. */
static __always_inline struct followed *tasks_selected(struct task_struct *task)
{
    if (tasks_settings.selection != SELECT_CGROUP)
        return tasks_find(task);
    if (!task_in_cgroup(task))
        return NULL;
    struct followed *followed = tasks_find(task);
    if (!followed && task_may_join(task) && (followed = tasks_insert(task)))
        task_announce(task, followed, TASK_SEEN);
    return followed;
}
