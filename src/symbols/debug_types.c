#include "symbols/debug_types.h"

#include "base/array.h"
#include "base/text.h"
#include "symbols/type_names.h"

#include <dwarf.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

/* Limits that only a damaged file reaches. */
enum { DEEPEST_TYPE = 32, MOST_MEMBERS = 4096, WIDEST_ALIGNMENT = 1 << 21 };
static const int64_t LARGEST_TYPE = INT64_C(1) << 44;

void type_catalog_release(struct type_catalog *catalog)
{
    ARRAY_EACH(type, catalog->all) {
        free((*type)->name);
        arrfree((*type)->members);
        data_type_free((*type)->description);
        free(*type);
    }
    arrfree(catalog->all);
    hmfree(catalog->by_entry);
    dwarf_index_free(catalog->index);
}

static bool is_alias(int tag)
{
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* `namer` becomes the entry whose name it goes by. */
static bool peel(Dwarf_Die *entry, Dwarf_Die *namer)
{
    Dwarf_Die last_typedef = {0}, sized_typedef = {0};
    for (int depth = 0; is_alias(dwarf_tag(entry)); depth++) {
        const char *name = dwarf_diename(entry);
        if (name)
            last_typedef = *entry;
        if (name && (!fnmatch("int[0-9]*_t", name, 0) || !fnmatch("uint[0-9]*_t", name, 0)))
            sized_typedef = *entry;
        if (depth == DEEPEST_TYPE || !entry_follow(entry, DW_AT_type, entry))
            return false;
    }
    entry_follow(entry, DW_AT_signature, entry);
    *namer = sized_typedef.addr                           ? sized_typedef
             : last_typedef.addr && !dwarf_diename(entry) ? last_typedef
                                                          : *entry;
    return true;
}

static struct debug_type *read_type(struct type_catalog *catalog, Dwarf_Die *owner, int depth);

static bool measure_array(struct debug_type *type, int depth)
{
    struct debug_type *element = read_type(type->catalog, &type->entry, depth + 1);
    if (!element || !element->size)
        return false;
    type->kind = TYPE_ARRAY;
    type->element = debug_type_element(element);
    type->size = element->size;
    EACH_CHILD(range, &type->entry) {
        int64_t count =
            entry_number(&range, DW_AT_count, (uint64_t)entry_number(&range, DW_AT_upper_bound, -1) + 1);
        if (count < 0 || __builtin_mul_overflow(type->size, count, &type->size))
            return false;
    }
    return type->size <= LARGEST_TYPE;
}

static enum type_kind number_kind(struct debug_type *type)
{
    int64_t encoding = entry_number(&type->entry, DW_AT_encoding, 0);
    return encoding == DW_ATE_float || encoding == DW_ATE_complex_float         ? TYPE_REAL
           : encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char ? TYPE_BYTE
                                                                                : TYPE_INTEGER;
}

static bool measure(struct debug_type *type, int depth)
{
    int tag = dwarf_tag(&type->entry);
    type->size = entry_number(&type->entry, DW_AT_byte_size, 0);
    if (tag == DW_TAG_array_type)
        return measure_array(type, depth);
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) {
        type->kind = TYPE_POINTER;
        type->size = 8;
    } else if (tag == DW_TAG_base_type || tag == DW_TAG_enumeration_type) {
        type->kind = number_kind(type);
    } else if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type) {
        type->kind = tag == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
        if (dwarf_hasattr(&type->entry, DW_AT_declaration) &&
            dwarf_index_define(type->catalog->index, &type->entry))
            type->size = entry_number(&type->entry, DW_AT_byte_size, 0);
    } else {
        return false;
    }
    return type->size > 0 && type->size <= LARGEST_TYPE;
}

static struct debug_type *read_argument(struct type_catalog *catalog, Dwarf_Die *instance, int depth)
{
    Dwarf_Die entry = *instance;
    for (int hops = 0; hops < 4; hops++) {
        EACH_CHILD(child, &entry)
            if (dwarf_tag(&child) == DW_TAG_template_type_parameter)
                return read_type(catalog, &child, depth + 1);
        if (!entry_follow(&entry, DW_AT_abstract_origin, &entry) &&
            !entry_follow(&entry, DW_AT_specification, &entry))
            break;
    }
    return NULL;
}

/* The library keeps a node's value in raw bytes, and an array in a struct. */
static struct debug_type *unwrap(struct debug_type *type, int depth)
{
    bool is_array = text_starts_with(type->name, "std::array<");
    if (!is_array && !text_starts_with(type->name, "__gnu_cxx::__aligned_"))
        return type;
    struct debug_type *value = read_argument(type->catalog, &type->entry, depth);
    if (!value || !value->size || type->size % value->size)
        return type;
    if (!is_array)
        return value;
    type->kind = TYPE_ARRAY;
    type->element = debug_type_element(value);
    return type;
}

static struct debug_type *read_type(struct type_catalog *catalog, Dwarf_Die *owner, int depth)
{
    Dwarf_Die entry, namer;
    if (depth > DEEPEST_TYPE || !entry_follow(owner, DW_AT_type, &entry))
        return NULL;
    const void *key = entry.addr;
    if (hmgeti(catalog->by_entry, key) >= 0)
        return hmget(catalog->by_entry, key);
    hmput(catalog->by_entry, key, NULL);
    if (!peel(&entry, &namer))
        return NULL;
    struct debug_type *type = hmget(catalog->by_entry, namer.addr);
    if (!type) {
        struct debug_type read = {catalog, entry};
        if (!measure(&read, depth) || !(read.name = type_name(catalog->index, &namer)))
            return NULL;
        read.is_library = text_starts_with(read.name, "std::") || text_starts_with(read.name, "__gnu_cxx::");
        *(type = NEW(type)) = read;
        arrput(catalog->all, type);
        type = type->kind == TYPE_STRUCT ? unwrap(type, depth) : type;
        hmput(catalog->by_entry, namer.addr, type);
    }
    hmput(catalog->by_entry, key, type);
    return type;
}

struct debug_type *debug_type_of(struct type_catalog *catalog, Dwarf_Die *owner)
{
    return read_type(catalog, owner, 0);
}

struct debug_type *debug_type_argument(struct type_catalog *catalog, Dwarf_Die *instance)
{
    return read_argument(catalog, instance, 0);
}

struct debug_type *debug_type_element(struct debug_type *type)
{
    return type && type->kind == TYPE_ARRAY ? type->element : type;
}

/* DWARF 4 counts a bit-field's place from the high end of its unit. */
static bool place_bits(struct debug_member *member)
{
    Dwarf_Die *entry = &member->entry;
    int64_t bits = entry_number(entry, DW_AT_bit_size, 0),
            first = entry_number(entry, DW_AT_data_bit_offset, -1);
    if (bits <= 0 || bits > 128 || first > LARGEST_TYPE)
        return false;
    if (first < 0)
        first = 8 * (member->offset + member->size) - (int8_t)entry_number(entry, DW_AT_bit_offset, 0) - bits;
    member->bits = bits;
    member->offset = first / 8;
    member->size = (first + bits + 7) / 8 - member->offset;
    return first >= 0;
}

/* False for a static member, and for a virtual base, whose place only the running program knows. */
static bool read_member(struct debug_type *type, struct debug_member *member)
{
    Dwarf_Die *entry = &member->entry;
    int tag = dwarf_tag(entry);
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || dwarf_hasattr(entry, DW_AT_declaration))
        return false;
    member->name = dwarf_diename(entry);
    member->type = debug_type_of(type->catalog, entry);
    member->role = tag == DW_TAG_inheritance                ? FIELD_BASE
                   : dwarf_hasattr(entry, DW_AT_artificial) ? FIELD_VTABLE
                                                            : FIELD_MEMBER;
    member->offset =
        entry_number(entry, DW_AT_data_member_location, -dwarf_hasattr(entry, DW_AT_data_member_location));
    member->size = member->type ? member->type->size : 0;
    if (member->offset < 0 || member->offset > type->size)
        return false;
    if (dwarf_hasattr(entry, DW_AT_bit_size) && !place_bits(member))
        return false;
    return member->offset + member->size <= type->size;
}

struct debug_member *debug_type_members(struct debug_type *type)
{
    if (type->has_members || type->kind < TYPE_STRUCT)
        return type->members;
    type->has_members = true;
    EACH_CHILD(entry, &type->entry) {
        struct debug_member member = {entry};
        if (arrlen(type->members) < MOST_MEMBERS && read_member(type, &member))
            arrput(type->members, member);
    }
    /* clang leaves out a class that a library defines, such as std::string. */
    ARRAY_EACH(member, type->members) {
        int64_t end = member < &arrlast(type->members) ? member[1].offset : type->size;
        if (!member->type && !member->bits)
            member->size = MAX(end - member->offset, 0);
    }
    return type->members;
}

static int64_t stated_alignment(Dwarf_Die *entry)
{
    int64_t alignment = entry_number(entry, DW_AT_alignment, 1);
    return alignment > 0 && alignment <= WIDEST_ALIGNMENT && powerof2(alignment) ? alignment : 1;
}

static int64_t natural_alignment(int64_t size, int64_t widest)
{
    return size ? MIN(size & -size, widest) : 1;
}

static int64_t member_alignment(struct debug_member *member, int depth);

static int64_t type_alignment(struct debug_type *type, int depth)
{
    if (type->alignment || depth > DEEPEST_TYPE)
        return MAX(type->alignment, 1);
    type->alignment = stated_alignment(&type->entry);
    int64_t needed = 1;
    if (type->kind == TYPE_ARRAY && !dwarf_hasattr(&type->entry, DW_AT_GNU_vector))
        needed = type_alignment(type->element, depth + 1);
    else if (type->kind < TYPE_STRUCT)
        needed = natural_alignment(
            type->size / (entry_number(&type->entry, DW_AT_encoding, 0) == DW_ATE_complex_float ? 2 : 1), 64);
    ARRAY_EACH(member, debug_type_members(type)) {
        int64_t alignment = member_alignment(member, depth + 1);
        needed = MAX(needed, alignment);
    }
    return type->alignment = MAX(type->alignment, needed);
}

static int64_t member_alignment(struct debug_member *member, int depth)
{
    int64_t own = member->type ? type_alignment(member->type, depth)
                               : natural_alignment(member->offset | member->size, 8);
    return MAX(own, stated_alignment(&member->entry));
}

int64_t debug_type_alignment(struct debug_type *type)
{
    return type_alignment(type, 0);
}

int64_t debug_member_alignment(struct debug_member *member)
{
    return member_alignment(member, 0);
}

bool debug_member_is_flexible(const struct debug_member *member)
{
    return member->type && member->type->kind == TYPE_ARRAY && !member->size;
}

int64_t debug_type_flexible_offset(struct debug_type *type)
{
    struct debug_member *members = debug_type_members(type);
    return members && debug_member_is_flexible(&arrlast(members)) ? arrlast(members).offset : -1;
}

bool debug_type_equals(const struct debug_type *a, const struct debug_type *b)
{
    return a == b ||
           (a->kind == b->kind && a->size == b->size && (a->kind < TYPE_ARRAY || !strcmp(a->name, b->name)));
}
