/* Reads from a loaded .eh_frame how to get from a frame to its caller. libunwind would do it too, but it
 * brings descriptors and its own _Unwind functions into the program; libgcc's keeps nothing from one stack to
 * the next. */
#pragma once

#include <stdint.h>

enum frame_kind {
    FRAME_UNKNOWN,
    FRAME_FROM_SP,
    FRAME_FROM_FP,
    FRAME_REALIGNED, /* the frame's address is stored at fp + offset, and the caller's fp at fp */
    FRAME_SIGNAL,
    FRAME_OUTERMOST,
};

/* The frame's address is its caller's stack pointer. */
struct frame_rule {
    uint32_t kind : 3;
    int32_t offset : 29;
    int16_t fp_offset;     /* from the frame's address; 0 if the register is unchanged */
    int16_t return_offset; /* likewise */
};

/* `index` is the object's .eh_frame_hdr. */
struct frame_rule frame_rule_find(const uint8_t *index, uint64_t address);
