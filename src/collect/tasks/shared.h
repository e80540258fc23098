/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the tasks collector shares with its BPF programs. Threads and processes go by keys made of their id
 * and start time, because ids are reused. */
#pragma once

#include <linux/types.h>

enum selection { SELECT_CHILDREN, SELECT_IDS, SELECT_NAME, SELECT_CGROUP, SELECT_ALL };

enum { COMM_BYTES = 16, WANTED_THREAD = 1 << 30 /* set in a wanted id that is a thread's */ };

/* A glob as a shift-and automaton: bit n of the state means that n elements have matched. */
struct glob {
    __u64 takes[256]; /* by byte: the elements that it matches */
    __u64 stars;      /* the states that a * follows */
    __u64 accepts;
};

struct tasks_settings {
    __u32 selection;
    __u32 some_cpus;
    __u64 cgroup_id;
    __u64 cpus[128];
    struct glob name;
};

/* In pages. As in the kernel's own quick reading, a count may lag by a few for each CPU, even below 0. */
struct memory_sample {
    __u64 time_ns; /* 0 if there is no sample */
    __s64 earlier_peak, file, anonymous, swap, shared;
};

/* Beside each, the fields that its record has besides the keys. */
enum task_event {
    TASK_SEEN,           /* all but the last two */
    TASK_BORN,           /* likewise: it has just been forked */
    TASK_JOIN,           /* likewise: it has just taken the wanted name, or entered the cgroup */
    TASK_EXEC,           /* time */
    TASK_RENAME,         /* name */
    TASK_PROCESS_RENAME, /* name: the thread is its process's first */
    TASK_MOVE,           /* cgroup */
    TASK_MEMORY,         /* time and peak: the memory has been freed */
    TASK_EXIT,           /* time, live threads, memory, and the last two */
    TASK_GONE,
};

/* Ids are those of memgazer's pid namespace. */
struct task_record {
    __u32 type, event;
    __u64 time_ns;
    __u64 thread, process, parent;
    __u64 start_ns, process_start_ns;
    __u64 cgroup_id;
    __s32 tid, pid, ppid;
    __u32 live_threads;
    char name[COMM_BYTES], process_name[COMM_BYTES];
    struct memory_sample memory;
    __s64 wait_status;
    __u64 exit_peak; /* in pages, or 0: what wait4 will tell, unless that is the parent's */
};
_Static_assert(sizeof(struct task_record) == 176, "both sides must agree");
