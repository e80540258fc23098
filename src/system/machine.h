/* What the machine is: kernel, CPU, hypervisor and memory. */
#pragma once

#include <stdint.h>

struct machine {
    char *kernel, *architecture;  /* as `uname -r` and `uname -m` print them */
    char *cpu_vendor, *cpu_model; /* the first CPU's; "unknown" where the kernel does not say */
    char *hypervisor;             /* NULL if none or unknown */
    int cpu_family,
        cpu_model_number; /* x86's family and model, or Arm's implementer and part; -1 if unknown */
    int64_t memory_bytes; /* -1 if unknown */
};

void machine_describe(struct machine *machine);
void machine_release(struct machine *machine);

#define AUTO_MACHINE __attribute__((cleanup(machine_release)))
