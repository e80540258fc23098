/* The stand-in driver's devices and contexts. */
#include "state.h"

#include <pthread.h>

enum { CONTEXT_BYTES = 500 * MIB, PAGE_TABLE_NS = 100000 };

static struct tenant *tenant;
static struct context primaries[MAX_DEVICES];

bool is_device(CUdevice device)
{
    return device >= 0 && device < machine_devices();
}

bool charge(CUdevice device, int64_t bytes)
{
    if (bytes > 0 && machine_used_bytes(device) + bytes > machine_device_bytes())
        return false;
    tenant->used_bytes[device] += bytes;
    take_time(PAGE_TABLE_NS);
    return true;
}

/* The child of a process that has used CUDA cannot use it. */
static void forbid(void)
{
    initialized = false;
}

static const uint64_t INIT_NS = 100000000; /* a real driver's takes as long or longer */

CUresult do_cuInit(unsigned flags)
{
    if (!machine_devices())
        return CUDA_NO_DEVICE;
    if (tenant)
        return initialized ? CUDA_SUCCESS : CUDA_NOT_INITIALIZED;
    tenant = machine_join();
    pthread_atfork(NULL, NULL, forbid);
    take_time(INIT_NS);
    inject();
    initialized = true;
    announce(INIT_FINISHED, NULL);
    return CUDA_SUCCESS;
}

CUresult do_cuDeviceGetCount(int *count)
{
    *count = machine_devices();
    return CUDA_SUCCESS;
}

CUresult do_cuDeviceGetUuid(uint8_t *uuid, CUdevice device)
{
    machine_uuid(device, uuid);
    return is_device(device) ? CUDA_SUCCESS : CUDA_INVALID_DEVICE;
}

CUresult do_cuDeviceGetUuid_v2(uint8_t *uuid, CUdevice device)
{
    return do_cuDeviceGetUuid(uuid, device);
}

CUresult do_cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    *total_bytes = machine_device_bytes();
    *free_bytes = *total_bytes - machine_used_bytes(caller.context->device);
    return CUDA_SUCCESS;
}

static CUresult start_context(CUcontext context, CUdevice device)
{
    static uint32_t contexts;
    if (!charge(device, CONTEXT_BYTES))
        return CUDA_OUT_OF_MEMORY;
    context->device = device;
    context->id = ++contexts;
    announce(CONTEXT_CREATED, context);
    return CUDA_SUCCESS;
}

static CUresult end_context(CUcontext context)
{
    if (!context->id)
        return CUDA_SUCCESS;
    announce(CONTEXT_DESTROY_STARTING, context);
    free_blocks_of(context);
    charge(context->device, -CONTEXT_BYTES);
    context->id = 0;
    return CUDA_SUCCESS;
}

CUresult do_cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    if (!is_device(device))
        return CUDA_INVALID_DEVICE;
    *context = new_zeroed(sizeof **context);
    return start_context(*context, device) ?: do_cuCtxSetCurrent(*context);
}

CUresult do_cuCtxDestroy_v2(CUcontext context)
{
    if (!context || !context->id)
        return CUDA_INVALID_CONTEXT;
    end_context(context);
    return do_cuCtxSetCurrent(caller.context == context ? NULL : caller.context);
}

CUresult do_cuCtxSetCurrent(CUcontext context)
{
    caller.context = context;
    return CUDA_SUCCESS;
}

CUresult do_cuCtxGetCurrent(CUcontext *context)
{
    *context = caller.context;
    return CUDA_SUCCESS;
}

CUresult do_cuCtxGetDevice(CUdevice *device)
{
    *device = caller.context->device;
    return CUDA_SUCCESS;
}

CUresult do_cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (!is_device(device))
        return CUDA_INVALID_DEVICE;
    *context = &primaries[device];
    CUresult result = (*context)->id ? CUDA_SUCCESS : start_context(*context, device);
    (*context)->retained += !result;
    return result;
}

CUresult do_cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    if (!is_device(device) || !primaries[device].retained)
        return CUDA_INVALID_CONTEXT;
    return --primaries[device].retained ? CUDA_SUCCESS : end_context(&primaries[device]);
}

CUresult do_cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    return is_device(device) ? end_context(&primaries[device]) : CUDA_INVALID_DEVICE;
}
