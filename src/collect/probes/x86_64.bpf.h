/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* x86-64's registers, as words of struct pt_regs, and its system calls. */
#pragma once

enum { REGISTER_WORDS = 21, REGISTER_IP = 16, REGISTER_SP = 19 };
enum { CALL_MMAP = 9, CALL_MUNMAP = 11, CALL_BRK = 12, CALL_MREMAP = 25 };

/* 32-bit programs number their calls differently. */
static __always_inline bool is_native_call(const __u64 *registers)
{
    enum { CODE_SEGMENT = 17, NATIVE = 0x33 };
    return (__u16)registers[CODE_SEGMENT] == NATIVE;
}

static __always_inline __u32 call_number(kernel_pointer registers)
{
    return READ_AT(__u32, registers + 15 * sizeof(__u64));
}

/* When the call returns. */
static __always_inline void call_arguments(kernel_pointer address, const __u64 *registers, __u64 arguments[6])
{
    const int words[] = {14, 13, 12, 7, 9, 8};
    for (int i = 0; i < 6; i++)
        arguments[i] = registers[words[i]];
}

/* How functions are called. */
enum { REGISTER_FP = 4, REGISTER_RESULT = 10, RETURN_POPS_BYTES = 8, REGISTER_ARGUMENTS = 6 };
#define FUNCTION_ARGUMENT(index) ((index) < 3 ? 14 - (index) : (index) == 3 ? 11 : 13 - (index))
#define RETURN_ADDRESS_MASK (~0ULL)

static __always_inline __u64 entry_return_address(const __u64 *registers)
{
    __u64 address;
    bpf_probe_read_user(&address, sizeof address, (void *)registers[REGISTER_SP]);
    return address;
}
