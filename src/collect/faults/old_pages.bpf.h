/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* For arm64 CPUs that leave it to the kernel to mark a page as accessed, as all do before ARMv8.1. There a
 * page without the mark cannot be read from BPF, and so looks absent; a fork takes the mark off the child's
 * pages. Such a fault is unclear until the process has grown. If it does not grow, a store has copied the
 * page. */
#pragma once

#include "collect/faults/shared.h"
#include "collect/stacks/stacks.bpf.h"

/* The stores of ARMv8.0. */
static __always_inline bool is_store(__u32 instruction)
{
    bool has_load_bit = instruction >> 22 & 1;
    if ((instruction & ~0x1f) == 0xd50b7420) /* dc zva */
        return true;
    if ((instruction & 0x0a000000) != 0x08000000 || has_load_bit)
        return false;
    if ((instruction & 0x3b000000) == 0x18000000) /* a load of a literal */
        return false;
    return (instruction & 0x3c800000) != 0x38800000; /* a load that extends the sign */
}

/* The kernel's own accesses, as in read(), come with its registers. */
static __always_inline bool faulted_at_store(const __u64 *registers)
{
    __u64 address = registers[REGISTER_IP];
    __u32 instruction = 0;
    if ((__s64)address < 0)
        instruction = READ_AT(__u32, address);
    else if (is_native_call(user_registers()))
        bpf_probe_read_user(&instruction, sizeof instruction, (void *)address);
    return is_store(instruction);
}

static __always_inline __u64 signs_after_growth(__u64 signs)
{
    return signs & FAULT_UNCLEAR ? signs & ~(FAULT_UNCLEAR | FAULT_PRESENT) : signs;
}
