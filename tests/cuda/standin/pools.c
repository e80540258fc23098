/* The stand-in driver's stream-ordered pools. Each is a range of addresses, backed in chunks as needed. */
#include "state.h"

#include <sys/mman.h>
#include <unistd.h>

enum { CHUNK_BYTES = 32 * MIB, LOCAL_POOL = 1 };

struct pool {
    struct pool *next;
    CUdevice device;
    CUdeviceptr address;
    size_t chunks, reserved_bytes, threshold_bytes;
    bool backed[];
};

static struct pool *pools, *defaults[MAX_DEVICES];

static size_t used_bytes(CUmemoryPool pool)
{
    size_t bytes = 0;
    CUdeviceptr next = pool->address, end = pool->address + pool->chunks * CHUNK_BYTES;
    for (struct block *block; (block = block_within(next, end - next)); next = block->address + block->bytes)
        bytes += block->bytes;
    return bytes;
}

static void report(CUmemoryPool pool, uint32_t operation, size_t keep_bytes)
{
    emit(&(union record){.pool = {RECORD_POOL, operation, LOCAL_POOL, caller.correlation, getpid(),
                                  pool->device, keep_bytes, pool->address, pool->reserved_bytes,
                                  pool->threshold_bytes, clock_ns(CLOCK_MONOTONIC), used_bytes(pool)}});
}

static void report_block(struct block block, uint32_t operation)
{
    CUmemoryPool pool = block.pool;
    emit(&(union record){.block = {RECORD_BLOCK, operation, DEVICE, caller.correlation, block.address,
                                   block.bytes, clock_ns(CLOCK_MONOTONIC), .pid = getpid(),
                                   .device = pool->device, .context = caller.context->id, .is_async = true,
                                   .pool_type = LOCAL_POOL, .pool_address = pool->address,
                                   .threshold_bytes = pool->threshold_bytes,
                                   .pool_bytes = pool->reserved_bytes, .pool_used_bytes = used_bytes(pool)}});
}

static void shrink(CUmemoryPool pool, size_t keep_bytes)
{
    size_t before_bytes = pool->reserved_bytes;
    for (size_t chunk = pool->chunks; pool->reserved_bytes > keep_bytes && chunk--;) {
        if (pool->backed[chunk] && !block_within(pool->address + chunk * CHUNK_BYTES, CHUNK_BYTES)) {
            pool->backed[chunk] = false;
            pool->reserved_bytes -= CHUNK_BYTES;
        }
    }
    if (pool->reserved_bytes < before_bytes)
        charge(pool->device, -(int64_t)(before_bytes - pool->reserved_bytes));
}

void shrink_pools(void)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        shrink(pool, pool->threshold_bytes);
}

static bool back(CUmemoryPool pool, CUdeviceptr address, size_t bytes)
{
    size_t offset = address - pool->address, missing_bytes = 0;
    size_t first = offset / CHUNK_BYTES, last = (offset + bytes - 1) / CHUNK_BYTES;
    for (size_t chunk = first; chunk <= last; chunk++)
        missing_bytes += pool->backed[chunk] ? 0 : CHUNK_BYTES;
    if (missing_bytes && !charge(pool->device, missing_bytes))
        return false;
    for (size_t chunk = first; chunk <= last; chunk++)
        pool->backed[chunk] = true;
    pool->reserved_bytes += missing_bytes;
    return true;
}

CUresult do_cuMemPoolCreate(CUmemoryPool *pool, const struct cu_properties *properties)
{
    size_t chunks = 2 * machine_device_bytes() / CHUNK_BYTES;
    if (!is_device(properties->device))
        return CUDA_INVALID_VALUE;
    *pool = new_zeroed(sizeof **pool + chunks);
    (*pool)->next = pools;
    (*pool)->device = properties->device;
    (*pool)->address = reserve_addresses(chunks * CHUNK_BYTES, PROT_NONE);
    (*pool)->chunks = chunks;
    pools = *pool;
    report(*pool, POOL_CREATED, 0);
    return CUDA_SUCCESS;
}

CUresult do_cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    if (!is_device(device))
        return CUDA_INVALID_DEVICE;
    if (!defaults[device])
        do_cuMemPoolCreate(&defaults[device], &(struct cu_properties){.device = device});
    *pool = defaults[device];
    return CUDA_SUCCESS;
}

/* Its live blocks stay, and their chunks go after they do. */
CUresult do_cuMemPoolDestroy(CUmemoryPool pool)
{
    report(pool, POOL_DESTROYED, 0);
    pool->threshold_bytes = 0;
    shrink(pool, 0);
    return CUDA_SUCCESS;
}

CUresult do_cuMemPoolTrimTo(CUmemoryPool pool, size_t keep_bytes)
{
    shrink(pool, keep_bytes);
    report(pool, POOL_TRIMMED, keep_bytes);
    return CUDA_SUCCESS;
}

CUresult do_cuMemPoolSetAttribute(CUmemoryPool pool, int attribute, uint64_t *value)
{
    if (attribute != CU_POOL_RELEASE_THRESHOLD)
        return CUDA_INVALID_VALUE;
    pool->threshold_bytes = *value;
    return CUDA_SUCCESS;
}

CUresult do_cuMemPoolGetAttribute(CUmemoryPool pool, int attribute, uint64_t *value)
{
    if (attribute != CU_POOL_RELEASE_THRESHOLD && attribute != CU_POOL_RESERVED_BYTES)
        return CUDA_INVALID_VALUE;
    *value = attribute == CU_POOL_RESERVED_BYTES ? pool->reserved_bytes : pool->threshold_bytes;
    return CUDA_SUCCESS;
}

CUresult do_cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    if (!bytes || is_capturing(stream))
        return bytes ? CUDA_NOT_DURING_CAPTURE : CUDA_INVALID_VALUE; /* graph memory is not modelled */
    CUdeviceptr place = first_fit(pool->address, pool->chunks * CHUNK_BYTES, bytes);
    if (!place || !back(pool, place, bytes))
        return CUDA_OUT_OF_MEMORY;
    block_add((struct block){place, bytes, DEVICE, pool->device, .pool = pool});
    report_block(*block_at(place), BLOCK_ALLOCATED);
    *address = place;
    return CUDA_SUCCESS;
}

CUresult do_cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    CUmemoryPool pool = NULL;
    return do_cuDeviceGetDefaultMemPool(&pool, caller.context->device)
               ?: do_cuMemAllocFromPoolAsync(address, bytes, pool, stream);
}

CUresult do_cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    struct block *block = block_at(address);
    if (!block || !block->pool)
        return do_cuMemFree_v2(address);
    struct block freed = *block;
    block_remove(block);
    report_block(freed, BLOCK_FREED);
    return CUDA_SUCCESS;
}
