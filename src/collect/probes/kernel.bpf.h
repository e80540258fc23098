/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reading the kernel's structs. Pointers to them are plain numbers, and a bad one reads as 0. */
#pragma once

#include "collect/probes/layout.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

enum {
    PF_EXITING = 0x4,
    TASK_DEAD = 0x80,
    SIGNAL_GROUP_EXIT = 0x4,
    EEXIST = 17,
};
enum { MM_FILEPAGES, MM_ANONPAGES, MM_SWAPENTS, MM_SHMEMPAGES, MM_COUNTERS };

typedef __u64 kernel_pointer;

const volatile struct kernel_layout kernel_layout = {0};

#define READ_AT(type, address)                                                                               \
    ({                                                                                                       \
        type value_;                                                                                         \
        bpf_probe_read_kernel(&value_, sizeof value_, (const void *)(address));                              \
        value_;                                                                                              \
    })
#define FIELD_ADDRESS(object, field) ((object) + kernel_layout.field)
/* For a pointer or a long, and for an int. */
#define READ_LONG(object, field) READ_AT(__u64, FIELD_ADDRESS(object, field))
#define READ_INT(object, field) READ_AT(__u32, FIELD_ADDRESS(object, field))
#define TASK_LONG(task, field) READ_LONG(task, task_struct_##field)
#define TASK_INT(task, field) READ_INT(task, task_struct_##field)

/* Through memory a pointer becomes a number, of which the verifier asks nothing. */
static __always_inline kernel_pointer address_of(const void *pointer)
{
    return READ_AT(kernel_pointer, &pointer);
}

/* The kernel's struct upid, whose layout has never changed. */
struct pid_number {
    int id;
    kernel_pointer namespace;
};

static __always_inline struct pid_number pid_number_at(kernel_pointer pid, __u64 level)
{
    return READ_AT(struct pid_number, FIELD_ADDRESS(pid, pid_numbers) + level * sizeof(struct pid_number));
}

static __always_inline kernel_pointer task_cgroup(kernel_pointer task)
{
    kernel_pointer set = TASK_LONG(task, cgroups);
    return READ_LONG(set, css_set_dfl_cgrp);
}

static __always_inline __u64 cgroup_id(kernel_pointer cgroup)
{
    kernel_pointer node = READ_LONG(cgroup, cgroup_kn);
    return READ_LONG(node, kernfs_node_id);
}

/* The last part of the path of the task's executable. */
static __always_inline kernel_pointer task_file_name(kernel_pointer task)
{
    kernel_pointer mm = TASK_LONG(task, mm);
    kernel_pointer file = READ_LONG(mm, mm_struct_exe_file);
    kernel_pointer dentry = READ_LONG(file, file_dentry);
    return READ_LONG(dentry, dentry_name);
}
