/* Where a function's variables live, from DWARF's location lists. */
#pragma once

#include "symbols/typed_place.h"

/* Stands for the canonical frame address in place of a register. */
enum { HOME_FRAME = -1 };

/* Over the addresses from `start` to `end`, register + displacement is the address of `place`. */
struct variable_home {
    uint64_t start, end;
    int base;
    int64_t displacement;
    struct typed_place place;
    int64_t bytes; /* of the variable that lie there; 0 if the variable is the address itself: a pointer */
};

/* An array, for the function and all that is inlined into it. */
struct variable_home *variable_homes_read(struct type_catalog *catalog, Dwarf_Die *function);
/* What a parameter in the register points at when the function starts at the address. */
struct debug_type *parameter_pointee(struct type_catalog *catalog, Dwarf_Die *function, uint64_t address,
                                     int base);
/* An array: the function, and the inlined ones that have the address, the innermost last. */
Dwarf_Die *scopes_at(Dwarf_Die *function, uint64_t address);
