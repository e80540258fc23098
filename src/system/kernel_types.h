/* The layout of a few of the running kernel's structs, from its BTF. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>

struct kernel_types;

struct kernel_field {
    uint32_t offset, size; /* in bytes */
};

/* Only the structs that are named here can be asked for. The names are borrowed. */
struct kernel_types *kernel_types_open(const char *const *names, size_t count);
void kernel_types_close(struct kernel_types *types);
DEFINE_AUTO(kernel_types, kernel_types_close)

/* `path` is as in C, such as "f_path.dentry"; an array stands for its first element, and "" for the whole. */
bool kernel_types_find(const struct kernel_types *types, const char *name, const char *path,
                       struct kernel_field *field);
