/* What lies at an offset in an object of a known type. */
#pragma once

#include "symbols/debug_types.h"

/* A byte of an object. */
struct typed_place {
    struct debug_type *type; /* NULL if it is not known */
    int64_t offset;
};

/* Whether an `inner` starts at the place. */
bool place_holds(struct typed_place place, const struct debug_type *inner);
/* What the pointer at the place points at. NULL for none, and for void. */
struct debug_type *place_pointee(struct typed_place place);
/* Whether a step of this many bytes leads to the same field of another element of an array at the place. */
bool place_repeats(struct typed_place place, int64_t step);
