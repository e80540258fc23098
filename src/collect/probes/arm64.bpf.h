/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* arm64's registers, as words of struct pt_regs, and its system calls. */
#pragma once

enum { REGISTER_WORDS = 34, REGISTER_IP = 32, REGISTER_SP = 31 };
enum { CALL_MMAP = 222, CALL_MUNMAP = 215, CALL_BRK = 214, CALL_MREMAP = 216 };

/* 32-bit programs number their calls differently. */
static __always_inline bool is_native_call(const __u64 *registers)
{
    enum { STATE = 33, AARCH32 = 0x10 };
    return !(registers[STATE] & AARCH32);
}

static __always_inline __u32 call_number(kernel_pointer registers)
{
    return READ_AT(__u32, registers + 35 * sizeof(__u64));
}

/* When the call returns. Its result has replaced the first, which the kernel keeps after the others. */
static __always_inline void call_arguments(kernel_pointer address, const __u64 *registers, __u64 arguments[6])
{
    arguments[0] = READ_AT(__u64, address + REGISTER_WORDS * sizeof(__u64));
    for (int i = 1; i < 6; i++)
        arguments[i] = registers[i];
}

/* How functions are called. Pointer authentication signs a return address in its top bits. */
enum { REGISTER_FP = 29, REGISTER_RESULT = 0, RETURN_POPS_BYTES = 0, REGISTER_ARGUMENTS = 8 };
#define FUNCTION_ARGUMENT(index) (index)
#define RETURN_ADDRESS_MASK ((1ULL << 48) - 1)

static __always_inline __u64 entry_return_address(const __u64 *registers)
{
    enum { LINK = 30 };
    return registers[LINK] & RETURN_ADDRESS_MASK;
}
