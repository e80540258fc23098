/* Which of a file's functions the heap's uprobes take. */
#pragma once

#include "collect/uprobes/uprobes.h"

/* In rising order of its claim to be the process's allocator. */
enum allocator_rank { ALLOCATOR_NONE, ALLOCATOR_C_LIBRARY, ALLOCATOR_OTHER };

extern const struct uprobe_function ALLOCATOR_FUNCTIONS[];
extern const int ALLOCATOR_FUNCTION_COUNT;

/* As a uprobe_client's `choose`. */
enum allocator_rank allocator_choose(struct uprobe_function *found, int count);
/* Why blocks of a program with this file are not seen, to follow its name; or NULL. */
const char *allocator_obstacle(struct module *file);
