/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The kernel's types, as far as the BPF programs read them, and all that differs between kernels. libbpf
 * finds the real offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum {
    PF_EXITING = 0x4,
    TASK_DEAD = 0x80,
    SIGNAL_GROUP_EXIT = 0x4,
    EEXIST = 17,
};
enum { MM_FILEPAGES, MM_ANONPAGES, MM_SWAPENTS, MM_SHMEMPAGES, MM_COUNTERS };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

struct upid {
    int nr;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct qstr d_name;
};

struct path {
    struct dentry *dentry;
};

struct file {
    struct path f_path;
};

struct percpu_counter {
    __s64 count;
};

struct mm_struct {
    unsigned long hiwater_rss;
    struct percpu_counter rss_stat[MM_COUNTERS];
    struct file *exe_file;
};

/* Before Linux 6.2. */
struct mm_rss_stat {
    long count[MM_COUNTERS];
};

struct mm_struct___atomic {
    struct mm_rss_stat rss_stat;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned int flags;
    unsigned long maxrss;
};

struct task_struct {
    unsigned int __state, flags;
    int pid, tgid, exit_code;
    struct task_struct *real_parent, *group_leader;
    struct pid *thread_pid;
    struct mm_struct *mm;
    struct signal_struct *signal;
    struct css_set *cgroups;
    unsigned long min_flt, maj_flt;
    __u64 start_time;
    char comm[16];
};

/* Before Linux 5.14. */
struct task_struct___long_state {
    long state;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

static __always_inline unsigned int task_state(struct task_struct *task)
{
    if (bpf_core_field_exists(task->__state))
        return task->__state;
    return ((struct task_struct___long_state *)task)->state;
}

/* Through memory a pointer becomes a number, of which the verifier asks nothing. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address;
    bpf_probe_read_kernel(&address, sizeof address, &pointer);
    return address;
}

/* As the kernel's own quick reading, the counts may lag by a few pages for each CPU. Returns the most pages
 * that have been resident. */
static __always_inline __u64 mm_read_pages(struct mm_struct *mm, long pages[MM_COUNTERS])
{
    if (bpf_core_type_exists(struct mm_rss_stat)) {
        bpf_core_read(pages, MM_COUNTERS * sizeof *pages, &((struct mm_struct___atomic *)mm)->rss_stat);
    } else {
        pages[MM_FILEPAGES] = BPF_CORE_READ(mm, rss_stat[MM_FILEPAGES].count);
        pages[MM_ANONPAGES] = BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count);
        pages[MM_SWAPENTS] = BPF_CORE_READ(mm, rss_stat[MM_SWAPENTS].count);
        pages[MM_SHMEMPAGES] = BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
    }
    for (int i = 0; i < MM_COUNTERS; i++)
        pages[i] &= ~(pages[i] >> 63); /* a lagging count may be below 0 */
    __u64 now = pages[MM_ANONPAGES] + pages[MM_FILEPAGES] + pages[MM_SHMEMPAGES];
    __u64 before = BPF_CORE_READ(mm, hiwater_rss);
    return now > before ? now : before;
}

/* The kernel's struct upid, whose layout has never changed. */
struct pid_number {
    int id;
    __u64 namespace;
};

static __always_inline struct pid_number pid_number_at(struct pid *pid, __u64 level)
{
    struct pid_number number;
    __u64 offset = bpf_core_field_offset(pid->numbers) + level * sizeof number;
    bpf_probe_read_kernel(&number, sizeof number, (void *)(address_of(pid) + offset));
    return number;
}

static __always_inline struct task_struct *current_task(void)
{
    return (struct task_struct *)bpf_get_current_task_btf();
}
