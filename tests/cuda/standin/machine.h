/* The imagined machine that the stand-in driver and NVML share. The environment describes it:
 *   CUDA_STANDIN_DEVICES  how many devices it has (1)
 *   CUDA_STANDIN_MIB      the memory of each (81,920)
 *   CUDA_STANDIN_STATE    a file through which processes see each other's memory (none) */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { MAX_DEVICES = 8, MAX_TENANTS = 64, UUID_BYTES = 16 };

struct tenant {
    int pid;
    uint64_t used_bytes[MAX_DEVICES];
};

int machine_devices(void);
uint64_t machine_device_bytes(void);
void machine_uuid(int device, uint8_t uuid[UUID_BYTES]);

void machine_open(void);
/* Takes a place that lasts as long as the process. */
struct tenant *machine_join(void);
/* NULL unless a live process has that place. */
const struct tenant *machine_tenant(int place);
uint64_t machine_used_bytes(int device);
