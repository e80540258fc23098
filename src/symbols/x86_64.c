#include "symbols/arch.h"
#include "symbols/unwind.h"

#include <string.h>

enum { MOST_INSTRUCTIONS = 64 };

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BEGINS(code, bytes) (!memcmp(code, bytes, sizeof(bytes) - 1))

void stack_copy_set_registers(struct stack_copy *copy, const uint64_t *kernel_registers)
{
    /* Places in struct pt_regs of rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, and rip. */
    static const uint8_t places[ARCH_REGISTERS] = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16};
    for (int number = 0; number < ARCH_REGISTERS; number++)
        copy->registers[number] = kernel_registers[places[number]];
    copy->ip = copy->registers[ARCH_IP];
    copy->sp = copy->registers[ARCH_SP];
}

uint64_t arch_signal_slot(int number)
{
    /* A ucontext_t, whose registers begin at its sixth word. */
    static const uint8_t places[ARCH_REGISTERS] = {13, 12, 14, 11, 9, 8, 10, 15, 0, 1, 2, 3, 4, 5, 6, 7, 16};
    return 8 * (5 + places[number]);
}

static int32_t signed_32(const uint8_t *bytes)
{
    int32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* The length of a ModRM byte with its index byte and displacement. */
static int operand_length(const uint8_t *operand)
{
    int mode = operand[0] >> 6, has_index = mode != 3 && (operand[0] & 7) == 4;
    bool absolute = mode == 0 && (operand[has_index] & 7) == 5;
    return 1 + has_index + (mode == 1 ? 1 : mode == 2 || absolute ? 4 : 0);
}

bool arch_follows_call(const uint8_t *code)
{
    for (int length = 2; length <= 7; length++) {
        const uint8_t *call = code - length;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 && 1 + operand_length(call + 1) == length)
            return true;
    }
    return code[-5] == 0xe8;
}

bool arch_is_signal_return(const uint8_t *code)
{
    return BEGINS(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"); /* mov $15,%rax; syscall */
}

bool arch_is_context_start(const uint8_t *code)
{
    code += BEGINS(code, ENDBR64) ? 4 : 0;
    return BEGINS(code,
                  "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff"); /* mov %rbx,%rsp; mov (%rsp),%rdi; test */
}

uint64_t arch_plt_slot(const uint8_t *entry, size_t size, uint64_t address)
{
    size_t at = BEGINS(entry, ENDBR64) ? 4 : 0;
    at += entry[at] == 0xf2; /* bnd */
    if (at + 6 > size || !BEGINS(entry + at, "\xff\x25"))
        return 0;
    return address + at + 6 + signed_32(entry + at + 2);
}

/* The length of a common instruction that leaves rsp and rbp alone, or 0. A branch counts as not taken. */
static int neutral_length(const uint8_t *code)
{
    int rex = (code[0] & 0xf0) == 0x40 ? code[0] : 0, start = rex ? 2 : 1;
    uint8_t opcode = code[start - 1];
    const uint8_t *operand = code + start;
    int other = operand[0] >> 3 & 7, length = start + operand_length(operand);
    bool sets_operand = operand[0] >> 6 == 3 && (operand[0] & 6) == 4 && !(rex & 1);
    bool sets_other = (other & 6) == 4 && !(rex & 4);
    switch (opcode) {
    case 0x38 ... 0x3b: /* cmp, test */
    case 0x84 ... 0x85:
        return length;
    case 0x01: /* add, sub, xor, mov, shift by one */
    case 0x29:
    case 0x31:
    case 0x88 ... 0x89:
    case 0xd1:
        return sets_operand ? 0 : length;
    case 0x03: /* add, sub, mov, lea */
    case 0x2b:
    case 0x8b:
    case 0x8d:
        return sets_other ? 0 : length;
    case 0x80: /* the same with an 8-bit constant */
    case 0x83:
    case 0xc1:
    case 0xc6:
        return sets_operand ? 0 : length + 1;
    case 0x81: /* and with a 32-bit one */
    case 0xc7:
        return sets_operand ? 0 : length + 4;
    case 0x70 ... 0x7f: /* branch */
        return start + 1;
    case 0x90: /* nop */
        return start;
    case 0x3d: /* cmp or mov with a constant, call */
    case 0xb8 ... 0xbb:
    case 0xbe ... 0xbf:
    case 0xe8:
        return start + (opcode >> 4 == 0xb && (rex & 8) ? 8 : 4);
    case 0xff: /* call */
        return other == 2 ? length : 0;
    case 0x0f: /* nop, branch, syscall */
        if (operand[0] == 0x1f)
            return start + 1 + operand_length(operand + 1);
        return operand[0] >> 4 == 8 ? start + 5 : operand[0] == 0x05 ? start + 1 : 0;
    default:
        return BEGINS(code, ENDBR64) ? 4 : 0;
    }
}

/* How far the stack pointer has moved since the start, and where rbp's old value turned up. */
struct walk {
    int64_t sp, fp_place;
    bool pushed_fp, popped_fp;
};

/* The length of an instruction that moves the stack pointer by a known amount or sets up rbp, or 0. */
static int follow_stack(const uint8_t *code, struct walk *walk)
{
    int rex = code[0] == 0x41;
    if ((code[rex] & 0xf0) == 0x50) { /* push, pop */
        bool pops = code[rex] & 8;
        if (code[0] == 0x5d && !walk->pushed_fp) {
            walk->popped_fp = true;
            walk->fp_place = walk->sp;
        }
        walk->pushed_fp |= code[0] == 0x55;
        walk->sp += pops ? 8 : -8;
        return rex + 1;
    }
    if (BEGINS(code, "\x48\x83\xc4") || BEGINS(code, "\x48\x83\xec")) { /* add, sub */
        walk->sp += code[2] == 0xc4 ? (int8_t)code[3] : -(int8_t)code[3];
        return 4;
    }
    return BEGINS(code, "\x48\x89\xe5") ? 3 : 0; /* mov %rsp,%rbp */
}

/* A return, or a jump through a pointer, which is taken for a tail call. */
static bool leaves(const uint8_t *code)
{
    code += code[0] == 0xf2 || code[0] == 0xf3;
    return code[0] == 0xc3 || BEGINS(code, "\xff\x25") || BEGINS(code, "\xff\xe0");
}

bool arch_guess_rule(const struct held_file *file, uint64_t offset, struct rule *rule)
{
    struct walk walk = {0};
    for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
        uint8_t code[CODE_AFTER] = {0};
        held_file_read(file, offset, code, sizeof code);
        /* Whatever follows, a function that has yet to save rbp has its return address on top. */
        if (leaves(code) || (!walk.sp && BEGINS(code, "\x55\x48\x89\xe5"))) {
            rule->cfa_offset = walk.sp + 8;
            rule->return_offset = -8;
            rule->fp_offset = walk.popped_fp ? walk.fp_place - rule->cfa_offset : 0;
            return walk.sp >= 0;
        }
        int64_t length = follow_stack(code, &walk) ?: neutral_length(code);
        if (code[0] == 0xe9 || code[0] == 0xeb) /* jmp */
            length = code[0] == 0xe9 ? INT64_C(5) + signed_32(code + 1) : 2 + (int8_t)code[1];
        if (!length)
            return false;
        offset += length;
    }
    return false;
}
