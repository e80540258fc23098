#include "symbols/arch.h"
#include "symbols/unwind.h"

#include <string.h>

enum { MOST_INSTRUCTIONS = 256 };

void stack_copy_set_registers(struct stack_copy *copy, const uint64_t *kernel_registers)
{
    /* x0 to x30, sp and pc: the kernel's order is DWARF's. */
    memcpy(copy->registers, kernel_registers, ARCH_REGISTERS * sizeof *kernel_registers);
    copy->ip = copy->registers[ARCH_IP];
    copy->sp = copy->registers[ARCH_SP];
}

uint64_t arch_signal_slot(int number)
{
    /* A siginfo_t, then a ucontext_t whose registers follow the fault address. */
    return 128 + 176 + 8 + 8 * number;
}

static uint32_t instruction(const uint8_t *code, int index)
{
    uint32_t word;
    memcpy(&word, code + 4 * index, sizeof word);
    return word;
}

static int64_t signed_field(uint32_t word, int lowest, int bits)
{
    return (int32_t)(word << (32 - lowest - bits)) >> (32 - bits);
}

static bool is_call(uint32_t word)
{
    return word >> 26 == 0x25 || (word & 0xfefff000) == 0xd63f0000; /* bl; blr, signed or not */
}

bool arch_follows_call(const uint8_t *code)
{
    return is_call(instruction(code, -1));
}

bool arch_is_signal_return(const uint8_t *code)
{
    return instruction(code, 0) == 0xd2801168 && instruction(code, 1) == 0xd4000001; /* mov x8, #139; svc */
}

static bool is_landing_pad(uint32_t word)
{
    return word == 0xd503201f || word == 0xd503245f; /* nop, bti c */
}

bool arch_is_context_start(const uint8_t *code)
{
    int first = is_landing_pad(instruction(code, 0));
    /* mov x0, x19; cbnz x0, setcontext; b exit: with no call before it, and a branch that leads back. */
    uint32_t branch = instruction(code, first + 1);
    return !arch_follows_call(code) && instruction(code, first) == 0xaa1303e0 &&
           (branch & 0xff80001f) == 0xb5800000 && (instruction(code, first + 2) >> 26 & 0x1f) == 0x05;
}

uint64_t arch_plt_slot(const uint8_t *entry, size_t size, uint64_t address)
{
    uint32_t page = instruction(entry, 0), load = instruction(entry, 1);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211) /* adrp x16; ldr x17, [x16] */
        return 0;
    int64_t pages = signed_field(page, 5, 19) * 4 + (page >> 29 & 3);
    return (address & ~UINT64_C(0xfff)) + pages * 4096 + (load >> 10 & 0xfff) * 8;
}

/* How far the stack pointer has moved since the start, and where the old x29 and x30 turned up. */
struct walk {
    int64_t sp, record_place;
    bool stored_record, loaded_record, lost_link;
};

static void follow_pair(uint32_t word, struct walk *walk)
{
    int mode = word >> 23 & 3; /* 1: moves sp after, 2: leaves it, 3: moves it before */
    int64_t distance = signed_field(word, 15, 7) * 8;
    bool loads = word >> 22 & 1, is_record = (word & 0x7c1f) == (30 << 10 | 29);
    if (is_record && loads) {
        walk->loaded_record = !walk->stored_record;
        walk->record_place = walk->sp + (mode == 1 ? 0 : distance);
        walk->lost_link = false;
    }
    walk->stored_record |= is_record && !loads;
    walk->sp += mode & 1 ? distance : 0;
}

/* False for an instruction that moves the stack pointer by an unknown amount. */
static bool follow(uint32_t word, struct walk *walk)
{
    bool from_sp = (word >> 5 & 31) == 31, to_sp = (word & 31) == 31;
    if (word >> 25 == 0x54 && from_sp) { /* ldp, stp */
        follow_pair(word, walk);
    } else if ((word & 0x3b200400) == 0x38000400 && from_sp) { /* ldr or str that moves sp */
        walk->sp += signed_field(word, 12, 9);
    } else if ((word & 0xbf800000) == 0x91000000 && to_sp) { /* add or sub of a constant */
        int64_t amount = (int64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
        walk->sp += word >> 30 & 1 ? -amount : amount;
        return from_sp;
    } else if (is_call(word)) {
        walk->lost_link = true;
    }
    return word && !((word & 0xbfe00000) == 0x8b200000 && to_sp); /* add or sub of a register */
}

bool arch_guess_rule(const struct held_file *file, uint64_t offset, struct rule *rule)
{
    struct walk walk = {0};
    uint32_t words[MOST_INSTRUCTIONS]; /* a read may have to open the file */
    uint64_t start = 0, size = 0;
    for (int i = 0; i < MOST_INSTRUCTIONS; i++) {
        if (offset - start >= size) {
            start = offset;
            size = held_file_read(file, start, words, sizeof words) / 4 * 4;
        }
        uint32_t word = size ? words[(offset - start) / 4] : 0;
        if ((word & 0xffbff000) == 0xd61f0000) { /* ret, or br taken for a tail call */
            rule->cfa_offset = walk.sp;
            rule->fp_offset = walk.loaded_record ? walk.record_place - walk.sp : 0;
            rule->return_offset = walk.loaded_record ? rule->fp_offset + 8 : 0;
            return walk.sp >= 0 && !walk.lost_link;
        }
        if (!follow(word, &walk))
            return false;
        offset += word >> 26 == 0x05 ? signed_field(word, 0, 26) * 4 : 4; /* b */
    }
    return false;
}
