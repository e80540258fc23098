#include "symbols/rules.h"

#include "symbols/arch.h"
#include "symbols/module_parts.h"
#include "symbols/symbol_table.h"

#include <dwarf.h>
#include <stdlib.h>

enum { ENTRY_CODE_BYTES = 128, FIRST_SLOTS = 16 };

static bool fits_offset(Dwarf_Word value, int32_t *offset)
{
    *offset = (int32_t)value;
    return *offset == (Dwarf_Sword)value;
}

enum saving { SAVED_NOWHERE, SAVED_IN_PLACE, SAVED_AT_OFFSET, SAVED_OTHERWISE };

static enum saving find_saving(Dwarf_Frame *row, int number, int32_t *offset)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    if (dwarf_frame_register(row, number, room, &ops, &count))
        return SAVED_OTHERWISE;
    if (!count)
        return ops ? SAVED_NOWHERE : SAVED_IN_PLACE;
    bool plain = count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst;
    return plain && fits_offset(ops[1].number, offset) && *offset ? SAVED_AT_OFFSET : SAVED_OTHERWISE;
}

static bool has_plain_cfa(Dwarf_Frame *row, struct rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(row, &ops, &count) || count != 1 || ops->atom != DW_OP_bregx)
        return false;
    rule->cfa_from_fp = ops->number == ARCH_FP;
    return (rule->cfa_from_fp || ops->number == ARCH_SP) && fits_offset(ops->number2, &rule->cfa_offset);
}

/* longjmp and its kin say where the stack pointer is; for other code it is the CFA. */
static bool sp_is_cfa(Dwarf_Frame *row)
{
    Dwarf_Op room[3], *ops;
    size_t count;
    return !dwarf_frame_register(row, ARCH_SP, room, &ops, &count) &&
           (!count ||
            (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_stack_value));
}

static enum rule_kind condense(Dwarf_Frame *row, struct rule *rule)
{
    bool is_signal;
    int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal);
    enum saving return_saving = find_saving(row, return_column, &rule->return_offset);
    if (return_saving == SAVED_NOWHERE)
        return RULE_OUTERMOST;
    bool plain = !is_signal && return_column == ARCH_RETURN && return_saving != SAVED_OTHERWISE &&
                 find_saving(row, ARCH_FP, &rule->fp_offset) != SAVED_OTHERWISE && has_plain_cfa(row, rule) &&
                 sp_is_cfa(row);
    return plain ? RULE_PLAIN : RULE_GENERAL;
}

/* The loader's _start has no symbol, and either no rules or those of an ordinary function. It ends where
 * the rules of the next function begin. */
static bool is_loader_start(struct module *module, uint64_t entry, uint64_t address)
{
    for (uint64_t at = entry; at <= address; at++) {
        AUTO_FREE Dwarf_Frame *row = module_frame(module, at, false);
        Dwarf_Addr start = entry;
        if (row)
            dwarf_frame_info(row, &start, NULL, NULL);
        if (start != entry)
            return false;
    }
    return true;
}

/* For entry code whose rules do not say that it has no caller. */
static bool is_entry_code(struct module *module, uint64_t address)
{
    const struct layout *layout = module_layout(module);
    if (!layout->entry || address - layout->entry >= ENTRY_CODE_BYTES)
        return false;
    if (address == layout->entry)
        return true;
    if (layout->is_loader)
        return is_loader_start(module, layout->entry, address);
    const struct symbol *symbol = symbol_table_find(module_symbols(module), address);
    return symbol && symbol->address == layout->entry;
}

static struct rule work_out(struct module *module, uint64_t offset, bool is_caller)
{
    const struct layout *layout = module_layout(module);
    uint64_t address;
    if (layout->machine != ARCH_MACHINE || !layout_address(layout, offset, &address))
        return (struct rule){.kind = RULE_FRAME_POINTER};

    uint64_t resume = offset + is_caller;
    uint8_t around[CODE_BEFORE + CODE_AFTER] = {0};
    const uint8_t *code = around + CODE_BEFORE;
    held_file_read(module->file, resume - CODE_BEFORE, around, sizeof around);
    if (arch_is_signal_return(code))
        return (struct rule){.kind = RULE_SIGNAL_RETURN, .follows_a_call = true, .is_trampoline = true};
    if (arch_is_context_start(code))
        return (struct rule){.kind = RULE_OUTERMOST, .follows_a_call = true, .is_trampoline = true};

    struct rule rule = {0};
    AUTO_FREE Dwarf_Frame *row = module_frame(module, address, false);
    if (row)
        rule.kind = condense(row, &rule);
    else if (arch_guess_rule(module->file, resume, &rule))
        rule.kind = RULE_GUESSED;
    if (rule.kind != RULE_OUTERMOST && is_entry_code(module, address))
        rule.kind = RULE_OUTERMOST;
    rule.follows_a_call = arch_follows_call(code);
    return rule;
}

/* The slot that has the key, or else the one where it belongs. */
static struct rule_slot *find_slot(const struct rule_cache *cache, uint64_t key)
{
    uint32_t index = (key * 0x9e3779b97f4a7c15) >> 32 & cache->mask;
    while (cache->slots[index].key != key && cache->slots[index].key)
        index = (index + 1) & cache->mask;
    return &cache->slots[index];
}

static void grow(struct rule_cache *cache)
{
    struct rule_cache old = *cache;
    cache->mask = old.slots ? 2 * old.mask + 1 : FIRST_SLOTS - 1;
    cache->slots = xcalloc(cache->mask + 1, sizeof *cache->slots);
    for (uint32_t i = 0; old.slots && i <= old.mask; i++)
        if (old.slots[i].key)
            *find_slot(cache, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

__attribute__((noinline)) static const struct rule *add_rule(struct module *module, uint64_t key,
                                                             uint64_t offset, bool is_caller)
{
    static const struct rule without_file = {.kind = RULE_FRAME_POINTER, .follows_a_call = true};
    if (!module->file)
        return &without_file;
    struct rule_cache *cache = &module->rules;
    if (2 * ++cache->count > cache->mask || !cache->slots)
        grow(cache);
    struct rule_slot *slot = find_slot(cache, key);
    *slot = (struct rule_slot){key, work_out(module, offset, is_caller)};
    return &slot->rule;
}

const struct rule *rule_find(struct module *module, uint64_t offset, bool is_caller)
{
    uint64_t key = offset << 2 | is_caller << 1 | 1;
    const struct rule_slot *slot = module->rules.slots ? find_slot(&module->rules, key) : NULL;
    return slot && slot->key ? &slot->rule : add_rule(module, key, offset, is_caller);
}

void rule_cache_clear(struct rule_cache *cache)
{
    free(cache->slots);
    *cache = (struct rule_cache){0};
}
