/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the heap's uprobes tell of a call. */
#pragma once

#include <linux/types.h>

/* A probed function's cookie, by its arguments. */
enum call_shape {
    SHAPE_FREE,           /* block */
    SHAPE_DELETE,         /* block */
    SHAPE_MUNMAP,         /* start, bytes */
    SHAPE_MALLOC,         /* bytes */
    SHAPE_NEW,            /* bytes */
    SHAPE_CALLOC,         /* count, bytes */
    SHAPE_MEMALIGN,       /* alignment, bytes */
    SHAPE_POSIX_MEMALIGN, /* where to put the block, alignment, bytes */
    SHAPE_REALLOC,        /* block, bytes */
    SHAPE_REALLOCARRAY,   /* block, count, bytes */
    SHAPE_MMAP,           /* wanted start, bytes, protection, flags */
    SHAPE_MREMAP,         /* start, old bytes, bytes */
    SHAPE_COUNT,
};

enum call_flag {
    CALL_IS_SAMPLED = 1,
    /* A free that may be the second step of another, or is of a thread outside the target. So it means
     * nothing if the block is not known. */
    CALL_MAY_BE_IDLE = 2,
};

/* A free's record ends after the address, and a plain allocation's after the site. */
struct heap_call {
    __u32 type;
    __u16 shape, flags;
    __u64 process, time_ns;
    __u64 address; /* for a resize, 0 if the block was only freed */
    __u64 bytes;
    __u64 weight_bytes; /* 0 for its own */
    __u64 site;         /* 0 if there is no stack */
    __u64 old_address, old_bytes, began_ns, return_address;
};
_Static_assert(sizeof(struct heap_call) == 88, "both sides must agree");
