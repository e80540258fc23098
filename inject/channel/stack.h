/* The calling thread's stack, unwound in place with a rule cached for each address. It reads only pages that
 * it has found readable, so a wrong rule cuts a stack and cannot crash the program. */
#pragma once

#include "channel/channel.h"

struct caller {
    uint64_t ip, sp, fp;
};

/* The registers as they will be when the function that this is written in returns. */
#define CALLER                                                                                               \
    ((struct caller){(uint64_t)__builtin_return_address(0), (uint64_t)__builtin_dwarf_cfa(),                 \
                     *(const uint64_t *)__builtin_frame_address(0)})

/* Once, before the others. It may allocate. */
bool stack_set_up(void);
/* Sends the stack unless memgazer has it, and gives its hash. It may change errno. */
uint64_t stack_take(struct channel_ring *ring, const struct caller *caller);
/* When code has been unloaded, and other code may take its addresses. */
void stack_forget_code(void);
