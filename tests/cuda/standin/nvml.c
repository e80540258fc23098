/* A stand-in for libnvidia-ml.so.1. A device's handle is its index plus one. */
#include "machine.h"

#include <stdio.h>

enum { SUCCESS = 0, UNINITIALIZED = 1, INVALID_ARGUMENT = 2, INSUFFICIENT_SIZE = 7, DRIVER_NOT_LOADED = 9 };

struct memory {
    uint64_t total_bytes, free_bytes, used_bytes;
};

struct process {
    unsigned pid;
    uint64_t used_bytes;
    unsigned gpu_instance, compute_instance;
};

static int users;

static int check(uintptr_t handle)
{
    if (!users)
        return UNINITIALIZED;
    return handle >= 1 && handle <= (uintptr_t)machine_devices() ? SUCCESS : INVALID_ARGUMENT;
}

static int check_text(uintptr_t handle, int length, unsigned room)
{
    return check(handle) ?: (unsigned)length < room ? SUCCESS : INSUFFICIENT_SIZE;
}

#pragma GCC visibility push(default)

int nvmlInit_v2(void)
{
    if (!machine_devices())
        return DRIVER_NOT_LOADED;
    machine_open();
    users++;
    return SUCCESS;
}

int nvmlShutdown(void)
{
    if (!users)
        return UNINITIALIZED;
    users--;
    return SUCCESS;
}

const char *nvmlErrorString(int error)
{
    static const char *const texts[] = {
        [SUCCESS] = "Success",
        [UNINITIALIZED] = "Uninitialized",
        [INVALID_ARGUMENT] = "Invalid Argument",
        [INSUFFICIENT_SIZE] = "Insufficient Size",
        [DRIVER_NOT_LOADED] = "Driver Not Loaded",
    };
    return error >= 0 && error <= DRIVER_NOT_LOADED && texts[error] ? texts[error] : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = machine_devices();
    return users ? SUCCESS : UNINITIALIZED;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *handle)
{
    *handle = index + 1;
    return check(*handle);
}

int nvmlDeviceGetName(uintptr_t handle, char *name, unsigned room)
{
    return check_text(handle, snprintf(name, room, "Stand-in GPU"), room);
}

int nvmlDeviceGetUUID(uintptr_t handle, char *text, unsigned room)
{
    uint8_t uuid[UUID_BYTES];
    char whole[48] = "GPU", *end = whole + 3;
    machine_uuid(handle - 1, uuid);
    for (int i = 0; i < UUID_BYTES; i++)
        end += sprintf(end, "%s%02x", i == 0 || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", uuid[i]);
    return check_text(handle, snprintf(text, room, "%s", whole), room);
}

int nvmlDeviceGetMemoryInfo(uintptr_t handle, struct memory *memory)
{
    if (check(handle))
        return check(handle);
    uint64_t total_bytes = machine_device_bytes(), used_bytes = machine_used_bytes(handle - 1);
    *memory = (struct memory){total_bytes, total_bytes - used_bytes, used_bytes};
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t handle, unsigned *count, struct process *processes)
{
    if (check(handle))
        return check(handle);
    unsigned room = *count;
    *count = 0;
    for (int place = 0; place < MAX_TENANTS; place++) {
        const struct tenant *tenant = machine_tenant(place);
        if (tenant && tenant->used_bytes[handle - 1] && ++*count <= room)
            processes[*count - 1] = (struct process){tenant->pid, tenant->used_bytes[handle - 1], ~0U, ~0U};
    }
    return *count <= room ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetMaxPcieLinkGeneration(uintptr_t handle, unsigned *generation)
{
    *generation = 5;
    return check(handle);
}

int nvmlDeviceGetMaxPcieLinkWidth(uintptr_t handle, unsigned *lanes)
{
    *lanes = 16;
    return check(handle);
}

#pragma GCC visibility pop
