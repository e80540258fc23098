/* Keeps the model's thread off the program's CPU while another one is idle. A scheduler that packs tasks
 * together sees two threads that take turns as one load, and leaves them on one CPU. */
#pragma once

#include <stdint.h>

struct placement {
    int64_t next_try_ns;
};

/* `program_cpu` is the low byte of the number of the CPU that the program was just seen on. This may move the
 * calling thread, but leaves its affinity as it was. */
void placement_avoid(struct placement *placement, uint8_t program_cpu);
