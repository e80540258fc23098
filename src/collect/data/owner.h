/* Whose byte an address is: the object, and the type and field. */
#pragma once

#include "collect/data/objects.h"
#include "collect/data/stalls.h"
#include "collect/data/types.h"

struct owner {
    row_id object; /* 0 if nothing is mapped there */
    struct type_answer place;
    bool is_shims; /* memgazer's own memory in the program, which is no object */
};

struct owners {
    struct collect_context *context;
    struct data_objects *objects;
    struct type_store *types;
};

/* `access` is the instruction. Unless `is_exact`, the address only lies in the right object; 0 lies in none.
 */
struct owner owner_find(struct owners *owners, const struct stall_sample *sample, struct code_place access,
                        uint64_t address, bool is_exact);
