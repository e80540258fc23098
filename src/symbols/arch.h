/* What unwinding needs to know of the processor. x86_64.c or arm64.c implements it. */
#pragma once

#include "symbols/held_file.h"
#include "symbols/rules.h"

/* Registers go by their DWARF numbers. A call leaves the return address in ARCH_RETURN if the processor has a
 * link register; there, a frame pointer also does not tell where its frame ends. */
#if defined(__x86_64__)
enum {
    ARCH_MACHINE = EM_X86_64,
    ARCH_REGISTERS = 17,
    ARCH_FP = 6,
    ARCH_SP = 7,
    ARCH_RETURN = 16,
    ARCH_IP = 16
};
#define ARCH_HAS_LINK_REGISTER false
#define ARCH_ADDRESS_MASK UINT64_MAX
#elif defined(__aarch64__)
enum {
    ARCH_MACHINE = EM_AARCH64,
    ARCH_REGISTERS = 33,
    ARCH_FP = 29,
    ARCH_SP = 31,
    ARCH_RETURN = 30,
    ARCH_IP = 32
};
#define ARCH_HAS_LINK_REGISTER true
/* Pointer authentication signs a return address in the bits above. */
#define ARCH_ADDRESS_MASK ((UINT64_C(1) << 48) - 1)
#else
#error "memgazer unwinds stacks on x86-64 and arm64 only"
#endif

/* `code` is where a frame resumes, with this many bytes readable around it. */
enum { CODE_BEFORE = 8, CODE_AFTER = 16 };

bool arch_follows_call(const uint8_t *code);
bool arch_is_signal_return(const uint8_t *code);
/* What a function started by makecontext returns to. */
bool arch_is_context_start(const uint8_t *code);
/* Where the kernel has saved a register, from the stack pointer at the signal return. */
uint64_t arch_signal_slot(int number);

/* For code without tables, such as the C runtime's _init and destructors: follows the instructions from
 * `offset` to the return, and fills in the offsets. False if it meets one that it does not know. */
bool arch_guess_rule(const struct held_file *file, uint64_t offset, struct rule *rule);

/* The address of the slot through which a PLT entry of at least 8 bytes jumps, or 0. */
uint64_t arch_plt_slot(const uint8_t *entry, size_t size, uint64_t address);
