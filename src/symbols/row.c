#include "symbols/row.h"

#include "symbols/arch.h"

#include <dwarf.h>

enum { DEEPEST_STACK = 16 };

/* Evaluates expressions. Compilers put no branches in them, so it knows none and cannot loop. */
struct machine {
    const struct stack_copy *copy;
    const struct registers *registers;
    uint64_t cfa;
    uint64_t stack[DEEPEST_STACK];
    int depth;
    bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth < DEEPEST_STACK)
        machine->stack[machine->depth++] = value;
    else
        machine->failed = true;
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
    if (below_top < (uint64_t)machine->depth)
        return machine->stack[machine->depth - 1 - below_top];
    machine->failed = true;
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static uint64_t read_register(struct machine *machine, uint64_t number)
{
    if (number < ARCH_REGISTERS && (machine->registers->known >> number & 1))
        return machine->registers->values[number];
    machine->failed = true;
    return 0;
}

static uint64_t read_word(struct machine *machine, uint64_t address)
{
    uint64_t word = 0;
    machine->failed |= !stack_copy_word(machine->copy, address, &word);
    return word;
}

static uint64_t combine(struct machine *machine, int operation)
{
    uint64_t right = pop(machine), left = pop(machine);
    switch (operation) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    default:
        machine->failed = true;
        return 0;
    }
}

/* What the operation leaves on top. */
static uint64_t operate(struct machine *machine, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts:
        return op->number;
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(machine, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx:
        return read_register(machine, op->number) + op->number2;
    case DW_OP_regx:
        return read_register(machine, op->number);
    case DW_OP_call_frame_cfa:
        return machine->cfa;
    case DW_OP_plus_uconst:
        return pop(machine) + op->number;
    case DW_OP_deref:
        return read_word(machine, pop(machine));
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_dup:
        return peek(machine, 0);
    case DW_OP_over:
        return peek(machine, 1);
    case DW_OP_pick:
        return peek(machine, op->number);
    default:
        return combine(machine, op->atom);
    }
}

static uint64_t evaluate(struct machine *machine, const Dwarf_Op *ops, size_t count)
{
    machine->depth = 0;
    machine->failed = false;
    for (const Dwarf_Op *op = ops; op < ops + count && !machine->failed; op++) {
        if (op->atom == DW_OP_drop)
            pop(machine);
        else if (op->atom != DW_OP_nop && op->atom != DW_OP_stack_value)
            push(machine, operate(machine, op));
    }
    return pop(machine);
}

/* A register without a rule keeps its value: libdw's defaults call rbx undefined. */
static bool recover(struct machine *machine, Dwarf_Frame *row, int number, uint64_t *value)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    machine->failed = false;
    if (dwarf_frame_register(row, number, room, &ops, &count))
        return false;
    if (!count) {
        *value = number == ARCH_SP ? machine->cfa : read_register(machine, number);
        return !machine->failed;
    }
    *value = evaluate(machine, ops, count);
    if (ops[count - 1].atom == DW_OP_stack_value || ops[count - 1].atom == DW_OP_regx || machine->failed)
        return !machine->failed;
    /* An epilogue's rules still give the place of a register that it has popped. */
    bool popped = *value < machine->copy->sp && number != ARCH_IP;
    *value = popped ? read_register(machine, number) : read_word(machine, *value);
    return !machine->failed;
}

bool row_apply(Dwarf_Frame *row, const struct stack_copy *copy, struct registers *registers)
{
    struct machine machine = {.copy = copy, .registers = registers};
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(row, &ops, &count) || !count)
        return false;
    machine.cfa = evaluate(&machine, ops, count);
    int return_column = dwarf_frame_info(row, NULL, NULL, NULL);
    if (machine.failed || return_column < 0 || return_column >= ARCH_REGISTERS)
        return false;
    struct registers caller = {0};
    for (int number = 0; number < ARCH_REGISTERS; number++)
        caller.known |= (uint64_t)recover(&machine, row, number, &caller.values[number]) << number;
    if (!(caller.known >> return_column & 1) || !(caller.known >> ARCH_SP & 1))
        return false;
    caller.values[ARCH_IP] = caller.values[return_column];
    caller.known |= UINT64_C(1) << ARCH_IP;
    *registers = caller;
    return true;
}
