/* Closing a probe waits for the kernel's grace periods, about 0.1 s. Threads of its own share those waits,
 * as far as the kernel lets them: it takes single uprobes out under one lock. */
#pragma once

struct closer;

struct closer *closer_create(void);
/* Takes the array and its descriptors. */
void closer_add(struct closer *closer, int *fds);
/* The rest are closed meanwhile, so only memgazer's exit waits for them. */
void closer_free(struct closer *closer);
