/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What BPF programs say of changes to an address space. */
#pragma once

#include <linux/types.h>

enum map_change {
    MAP_CHANGE_EXEC,  /* all is gone; what the kernel has put there follows */
    MAP_CHANGE_GIVEN, /* one of those */
    MAP_CHANGE_MAP,
    MAP_CHANGE_UNMAP,
    MAP_CHANGE_REMAP,
    MAP_CHANGE_BREAK, /* the heap's whole extent */
};

enum map_trait {
    TRAIT_FILE = 1,
    TRAIT_SHARED = 2,
    TRAIT_CODE = 4,
    TRAIT_STACK = 8,
    TRAIT_GROWS_DOWN = 16,
    TRAIT_HUGE = 32, /* hugetlbfs */
    TRAIT_VDSO = 64,
    TRAIT_SPECIAL = 128,   /* the kernel's or a device's own pages */
    TRAIT_KEEPS_OLD = 256, /* of a remap */
};

enum { MAP_PATH_BYTES = 2048, MAP_NAME_BYTES = 256 };

/* It ends after the path. */
struct map_record {
    __u32 type, change;
    __u64 time_ns, process;
    __u64 site; /* of the call, for anonymous memory; else 0 */
    __u64 start, end, offset;
    __u64 old_start, old_end; /* of a remap */
    __u64 device, inode;
    __s64 file_size;
    __u32 traits;
    __s32 pid;
    __s32 fd; /* memgazer puts its own descriptor of the file here, or -1 */
    __u32 path_bytes;
    char path[MAP_PATH_BYTES + MAP_NAME_BYTES]; /* names that each end with a zero, the last one first */
};
_Static_assert(sizeof(struct map_record) == 112 + MAP_PATH_BYTES + MAP_NAME_BYTES, "both sides must agree");
