/* Which variable, type and field a program's data is: docs/data-types.md says how that is found. An answer
 * that is not sure is none. Answers are cached, and hold until the modules are freed. Offsets are into the
 * file; addresses are those of the file's own headers. */
#pragma once

#include "symbols/typed_place.h"
#include "symbols/unwind.h"

struct global_variable {
    const char *name; /* demangled */
    uint64_t address, size;
    struct debug_type *type; /* or NULL */
};

/* The variable that has the byte, also in .bss. NULL if there is none. */
const struct global_variable *module_global(struct module *module, uint64_t address);
/* The byte at that offset in the variable, as a place in one element if it is an array. */
struct typed_place global_place(const struct global_variable *global, uint64_t offset);

/* What the instruction that starts at the offset reads or writes. */
struct typed_place module_access_place(struct module *module, uint64_t offset);

/* The byte at `offset` in a block of `size` bytes that these calls allocated, the innermost first. A call's
 * offset is that of its return address, or of the byte before. */
struct typed_place block_place(const struct code_place *calls, int count, uint64_t size, uint64_t offset);

/* One answer from what an instruction and its object say of the same byte. */
struct typed_place places_combine(struct typed_place access, struct typed_place object);
