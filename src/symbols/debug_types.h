/* The types in a module's DWARF, without their typedefs and qualifiers. Each is read when it is first needed,
 * and holds until the catalog is freed. */
#pragma once

#include "base/data_type.h"
#include "symbols/dwarf_index.h"

struct type_catalog {
    struct dwarf_index *index;
    struct {
        const void *key; /* an entry's address */
        struct debug_type *value;
    } * by_entry;
    struct debug_type **all; /* array */
};

enum type_kind { TYPE_BYTE, TYPE_INTEGER, TYPE_REAL, TYPE_POINTER, TYPE_ARRAY, TYPE_STRUCT, TYPE_UNION };

struct debug_member {
    Dwarf_Die entry;
    const char *name;        /* or NULL */
    struct debug_type *type; /* NULL if it is only declared */
    enum field_role role;
    int64_t offset, size;
    int bits;
};

struct debug_type {
    struct type_catalog *catalog;
    Dwarf_Die entry;
    enum type_kind kind;
    char *name;
    int64_t size;               /* 0 only for a flexible array */
    struct debug_type *element; /* of an array; never an array itself */
    bool is_library;            /* of C++'s own */

    /* Read by the functions below. */
    bool has_members;
    struct debug_member *members;
    int64_t alignment;
    struct data_type *description;
};

void type_catalog_release(struct type_catalog *catalog);
/* The type that a variable, a member or a function's result has. NULL for void and for what has no size. */
struct debug_type *debug_type_of(struct type_catalog *catalog, Dwarf_Die *owner);
/* A template's first type argument, or NULL. */
struct debug_type *debug_type_argument(struct type_catalog *catalog, Dwarf_Die *instance);
/* An array. */
struct debug_member *debug_type_members(struct debug_type *type);
int64_t debug_type_alignment(struct debug_type *type);
int64_t debug_member_alignment(struct debug_member *member);
bool debug_member_is_flexible(const struct debug_member *member);
/* The type itself, unless it is an array. Accepts NULL. */
struct debug_type *debug_type_element(struct debug_type *type);
/* The size that it has before a flexible array at its end, or -1 if it ends in none. */
int64_t debug_type_flexible_offset(struct debug_type *type);

/* They may be of different modules. Numbers and pointers go by their kind and size. */
bool debug_type_equals(const struct debug_type *a, const struct debug_type *b);

/* Its fields, flattened. */
const struct data_type *debug_type_describe(struct debug_type *type);
