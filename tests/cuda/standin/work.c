/* The stand-in driver's copies, migrations and kernels. They take about an H100's time, and move no data. */
#include "state.h"

#include <string.h>
#include <unistd.h>

/* Bytes per nanosecond, which is GB/s. */
enum { PINNED_RATE = 55, PAGEABLE_RATE = 8, DEVICE_RATE = 1500, PEER_RATE = 300, MIGRATION_RATE = 12 };
enum { LATENCY_NS = 1500, LINK_ROW_NS = 4, BY_FAULT = 2, BY_PREFETCH = 3 };

struct copy {
    CUdeviceptr to, from;
    size_t row_bytes, rows;
    CUstream stream;
    bool is_async;
};

static struct block memory_at(CUdeviceptr address)
{
    return *(block_within(address, 1) ?: &(struct block){.kind = PAGEABLE});
}

static int direction_of(const struct block *from, const struct block *to)
{
    if (from->kind <= PINNED)
        return to->kind <= PINNED ? COPY_H2H : COPY_H2D;
    return to->kind <= PINNED ? COPY_D2H : from->device == to->device ? COPY_D2D : COPY_P2P;
}

static uint64_t copy_ns(const struct copy_record *record, size_t rows)
{
    if (record->direction == COPY_D2D || record->direction == COPY_P2P)
        return record->bytes / (record->direction == COPY_D2D ? DEVICE_RATE : PEER_RATE);
    bool slow = record->from_kind == PAGEABLE || record->to_kind == PAGEABLE || record->direction == COPY_H2H;
    return later(record->bytes / (slow ? PAGEABLE_RATE : PINNED_RATE), rows * LINK_ROW_NS);
}

static CUresult run_copy(struct copy copy)
{
    struct block from = memory_at(copy.from), to = memory_at(copy.to);
    size_t bytes = copy.row_bytes * copy.rows;
    if ((to.bytes && copy.to + bytes > to.address + to.bytes) ||
        (from.bytes && copy.from + bytes > from.address + from.bytes))
        return CUDA_INVALID_VALUE;
    int direction = direction_of(&from, &to);
    union record record = {.copy = {direction == COPY_P2P ? RECORD_PEER : RECORD_COPY, direction, from.kind,
                                    to.kind, copy.is_async, bytes, .device = caller.context->device,
                                    .context = caller.context->id, .local.count = 1}};
    if (direction == COPY_P2P) {
        record.copy.peer.from_device = from.device;
        record.copy.peer.to_device = to.device;
    }
    uint64_t end_ns = submit(copy.stream, record, LATENCY_NS + copy_ns(&record.copy, copy.rows));
    /* The host never waits for a copy among devices, and always for one of pageable memory. */
    bool among_devices = direction == COPY_D2D || direction == COPY_P2P;
    if (!among_devices && (!copy.is_async || from.kind == PAGEABLE || to.kind == PAGEABLE))
        caller.return_ns = later(caller.return_ns, end_ns);
    return CUDA_SUCCESS;
}

#define COPY_CALLS(name, async_name, to_type, from_type)                                                     \
    CUresult do_##name(to_type to, from_type from, size_t bytes)                                             \
    {                                                                                                        \
        return run_copy((struct copy){(uintptr_t)to, (uintptr_t)from, bytes, 1});                            \
    }                                                                                                        \
    CUresult do_##async_name(to_type to, from_type from, size_t bytes, CUstream stream)                      \
    {                                                                                                        \
        return run_copy((struct copy){(uintptr_t)to, (uintptr_t)from, bytes, 1, stream, true});              \
    }

COPY_CALLS(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CUdeviceptr)
COPY_CALLS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *)
COPY_CALLS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, CUdeviceptr)
COPY_CALLS(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr)

CUresult do_cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                         size_t bytes)
{
    return do_cuMemcpy(to, from, bytes);
}

static CUdeviceptr corner(const struct cu_copy_side *side)
{
    CUdeviceptr base = side->memory == CU_MEMORY_HOST ? (uintptr_t)side->host : side->device;
    return base + side->y * side->pitch_bytes + side->x_bytes;
}

CUresult do_cuMemcpy2D_v2(const struct cu_copy_2d *copy)
{
    return run_copy((struct copy){corner(&copy->to), corner(&copy->from), copy->width_bytes, copy->height});
}

CUresult do_cuMemcpy2DAsync_v2(const struct cu_copy_2d *copy, CUstream stream)
{
    return run_copy(
        (struct copy){corner(&copy->to), corner(&copy->from), copy->width_bytes, copy->height, stream, true});
}

/* A managed block moves whole, a granule to each record. The host's own faults are not modelled. */
static void migrate(struct block *block, bool to_device, uint32_t cause, CUstream stream)
{
    for (size_t done = 0; block->migrated != to_device && done < block->bytes; done += GRANULE_BYTES) {
        size_t bytes = block->bytes - done < GRANULE_BYTES ? block->bytes - done : GRANULE_BYTES;
        struct migration_record record = {RECORD_MIGRATION,
                                          to_device ? MIGRATION_H2D : MIGRATION_D2H,
                                          bytes,
                                          .address = block->address + done,
                                          .pid = getpid(),
                                          .cause = cause};
        *(to_device ? &record.to : &record.from) = block->device;
        submit(stream, (union record){.migration = record}, bytes / MIGRATION_RATE);
    }
    block->migrated = to_device;
}

CUresult do_cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream)
{
    struct block *block = block_at(address);
    if (!block || block->kind != MANAGED || bytes != block->bytes)
        return CUDA_INVALID_VALUE;
    migrate(block, device != CU_DEVICE_CPU, BY_PREFETCH, stream);
    return CUDA_SUCCESS;
}

CUresult do_cuModuleLoadData(CUmodule *module, const char *ptx)
{
    *module = strdup(ptx);
    return CUDA_SUCCESS;
}

CUresult do_cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    if (!strstr(module, name))
        return CUDA_NOT_FOUND;
    *function = strdup(name);
    return CUDA_SUCCESS;
}

/* Kernels are known by name: spin(duration_ns) and touch(address, bytes). Others do nothing. */
CUresult do_cuLaunchKernelEx(const struct cu_launch *launch, CUfunction function, void **arguments,
                             void **extra)
{
    union record record = {.kernel = {RECORD_KERNEL, .device = caller.context->device,
                                      .context = caller.context->id, .name = function}};
    memcpy(record.kernel.grid, launch->grid, sizeof launch->grid);
    memcpy(record.kernel.block, launch->block, sizeof launch->block);
    struct block *touched = strcmp(function, "touch") ? NULL : block_within(*(CUdeviceptr *)arguments[0], 1);
    if (touched && touched->kind == MANAGED)
        migrate(touched, true, BY_FAULT, launch->stream);
    submit(launch->stream, record, LATENCY_NS + (strcmp(function, "spin") ? 0 : *(uint64_t *)arguments[0]));
    return CUDA_SUCCESS;
}

CUresult do_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                           unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                           CUstream stream, void **arguments, void **extra)
{
    struct cu_launch launch = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream};
    return do_cuLaunchKernelEx(&launch, function, arguments, extra);
}
