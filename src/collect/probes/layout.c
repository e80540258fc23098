#include "collect/probes/layout.h"

#include "base/error.h"
#include "system/kernel_types.h"

#include <stdlib.h>
#include <string.h>

#define FIELD_ROW(type, name, paths) {#type, paths, offsetof(struct kernel_layout, type##_##name)},

static const struct {
    const char *type, *paths;
    size_t place;
} FIELDS[] = {KERNEL_FIELDS(FIELD_ROW) MAPPING_FIELDS(FIELD_ROW)};

#define FIELD_ONE(type, name, paths) +1
enum { BASIC_FIELDS = KERNEL_FIELDS(FIELD_ONE) };

static const char ALLOCATOR[] = "bpf_mem_alloc";

static bool find_field(const struct kernel_types *types, const char *type, const char *paths, __u32 *offset)
{
    AUTO_FREE char *copy = xstrdup(paths);
    struct kernel_field field;
    for (char *rest = copy, *path; (path = strsep(&rest, " "));) {
        if (kernel_types_find(types, type, path, &field)) {
            *offset = field.offset;
            return true;
        }
    }
    return fail("this kernel's struct %s has no %s, which memgazer reads. Use a later memgazer", type, copy);
}

bool layout_find(struct kernel_layout *layout, bool with_mappings)
{
    size_t fields = with_mappings ? COUNT_OF(FIELDS) : BASIC_FIELDS;
    const char *names[COUNT_OF(FIELDS) + 1] = {ALLOCATOR};
    size_t count = 1;
    for (size_t i = 0; i < fields; i++)
        if (strcmp(names[count - 1], FIELDS[i].type) != 0)
            names[count++] = FIELDS[i].type;
    AUTO(kernel_types) types = kernel_types_open(names, count);
    if (!types)
        return false;
    for (size_t i = 0; i < fields; i++)
        if (!find_field(types, FIELDS[i].type, FIELDS[i].paths, (__u32 *)((char *)layout + FIELDS[i].place)))
            return false;
    enum { RSS_COUNTS = 4 };
    struct kernel_field field = {0};
    kernel_types_find(types, "mm_struct", "rss_stat", &field);
    layout->rss_count_step = field.size / RSS_COUNTS;
    layout->allocates_anywhere = kernel_types_find(types, ALLOCATOR, "", &field);
    return true;
}
