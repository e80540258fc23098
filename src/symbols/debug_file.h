/* Finding the separate file that holds a module's DWARF and symbols. A file is taken only if its build id,
 * or failing that its CRC, is the one asked for. */
#pragma once

#include "symbols/layout.h"

#include <sys/types.h>

struct debug_search {
    const char *module_path;
    pid_t pid; /* look inside this process's root first; 0 for none */
    bool use_debuginfod;
};

/* Each gives NULL if there is none. */
struct held_file *debug_file_find(const struct debug_search *search, const struct layout *layout);
/* The file into which dwz has moved what `file` shares with others. */
struct held_file *debug_file_find_shared(const struct debug_search *search, const struct held_file *file);
