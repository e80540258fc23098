/* Finding a module's functions by name, and the instructions by which they end. Offsets are into the file. */
#pragma once

#include "symbols/module.h"

struct function_place {
    int name; /* its place in the list that was asked for */
    uint64_t offset, size;
};

/* An array, in the order of the names. A name has one entry for each version that has code of its own. A
 * library shows only what it exports; a program shows all. Empty for another architecture's file. */
struct function_place *module_find_functions(struct module *module, const char *const *names, int count);
bool module_is_go(struct module *module);
/* It links no library, and neither it nor a debug file names its functions. */
bool module_is_static_and_stripped(struct module *module);

/* Where a probe sees the arguments and the stack of the function's start most cheaply. */
uint64_t function_entry(struct module *module, const struct function_place *function);

struct function_exit {
    uint64_t offset;
    bool is_jump; /* to code that cannot be followed, and perhaps only a switch; or else a return */
};

/* An array. It follows tail calls within the module, so other functions may share these exits. */
struct function_exit *function_exits(struct module *module, const struct function_place *function);
