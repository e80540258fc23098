/* Applying a row of call frame information in full: every register, and DWARF expressions. */
#pragma once

#include "symbols/unwind.h"

#include <elfutils/libdw.h>
#include <string.h>

struct registers {
    uint64_t values[UNWIND_REGISTERS]; /* by DWARF number */
    uint64_t known;                    /* a bit for each */
};

/* False if the word is not in the copy. */
static inline bool stack_copy_word(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - copy->sp;
    if (offset >= copy->size || copy->size - offset < sizeof *word)
        return false;
    memcpy(word, (const char *)copy->bytes + offset, sizeof *word);
    return true;
}

/* Turns a frame's registers into its caller's. False, with nothing changed, if the stack pointer or the
 * return address cannot be had. */
bool row_apply(Dwarf_Frame *row, const struct stack_copy *copy, struct registers *registers);
