/* What NVIDIA's management library knows of each GPU, whoever uses it. It is loaded at run time, and unlike
 * CUDA it takes none of the device's memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct nvml_device {
    void *handle;
    char name[96];
    uint8_t uuid[16];
    int64_t link_bytes_per_second; /* of PCIe, in one direction; -1 if unknown */
};

struct nvml_memory {
    int64_t total_bytes, free_bytes, used_bytes;
};

struct nvml_charge {
    int pid;       /* in the outermost pid namespace */
    int64_t bytes; /* -1 if unknown */
};

/* Fills an array, in NVML's order. The message says what is missing: the driver, or a GPU. */
bool nvml_open(struct nvml_device **devices);
bool nvml_read_memory(const struct nvml_device *device, struct nvml_memory *memory);
/* An array of the processes that compute on it. */
struct nvml_charge *nvml_read_charges(const struct nvml_device *device);
