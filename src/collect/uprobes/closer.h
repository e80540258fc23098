/* Closing a probe waits for the kernel's grace periods, about 0.1 s. Threads of its own share those waits. */
#pragma once

struct closer;

struct closer *closer_create(void);
/* Takes the array and its descriptors. */
void closer_add(struct closer *closer, int *fds);
/* Waits until all are closed. */
void closer_free(struct closer *closer);
