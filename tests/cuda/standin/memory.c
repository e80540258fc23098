/* The stand-in driver's allocations, outside pools. No memory lies behind device addresses. */
#include "state.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { PACKED_LIMIT_BYTES = MIB, PACKING_NS = 3000, PINNING_NS = 100000 };

struct handle {
    size_t bytes;
    CUdevice device;
    int references; /* its mappings count too */
};

static struct granule {
    CUdeviceptr address;
    CUcontext owner;
    struct granule *next;
} * granules;

static struct block owned_block(enum memory_kind kind, size_t bytes)
{
    return (struct block){
        .bytes = bytes, .kind = kind, .device = caller.context->device, .owner = caller.context};
}

static CUdeviceptr pack(size_t bytes)
{
    struct granule **link = &granules;
    take_time(PACKING_NS);
    for (CUdeviceptr place; *link; link = &(*link)->next)
        if ((*link)->owner == caller.context && (place = first_fit((*link)->address, GRANULE_BYTES, bytes)))
            return place;
    if (!charge(caller.context->device, GRANULE_BYTES))
        return 0;
    *link = new_zeroed(sizeof **link);
    **link = (struct granule){reserve_addresses(GRANULE_BYTES, PROT_NONE), caller.context};
    return (*link)->address;
}

static void drop_granule_if_empty(CUdeviceptr inside)
{
    struct granule **link = &granules;
    while ((*link)->address != inside / GRANULE_BYTES * GRANULE_BYTES)
        link = &(*link)->next;
    struct granule *granule = *link;
    take_time(PACKING_NS);
    if (block_within(granule->address, GRANULE_BYTES))
        return;
    charge(granule->owner->device, -GRANULE_BYTES);
    munmap((void *)granule->address, GRANULE_BYTES);
    *link = granule->next;
    free(granule);
}

static CUresult allocate(CUdeviceptr *address, enum memory_kind kind, size_t bytes)
{
    struct block block = owned_block(kind, bytes);
    bool on_host = kind == PINNED || kind == MANAGED;
    if (!bytes)
        return CUDA_INVALID_VALUE;
    if (bytes > machine_device_bytes())
        return CUDA_OUT_OF_MEMORY;
    block.packed = !on_host && bytes <= PACKED_LIMIT_BYTES;
    block.mapped_bytes = block.packed ? 0 : round_up(bytes, GRANULE_BYTES);
    if (block.packed)
        block.address = pack(bytes);
    else if (on_host || charge(block.device, block.mapped_bytes))
        block.address = reserve_addresses(block.mapped_bytes, on_host ? PROT_READ | PROT_WRITE : PROT_NONE);
    if (!block.address)
        return CUDA_OUT_OF_MEMORY;
    take_time(on_host ? PINNING_NS : 0);
    block_add(block);
    *address = block.address;
    return CUDA_SUCCESS;
}

static void release(struct block *live)
{
    struct block block = *live;
    block_remove(live);
    if (block.packed)
        drop_granule_if_empty(block.address);
    if (!block.mapped_bytes)
        return;
    munmap((void *)block.address, block.mapped_bytes);
    if (block.kind == DEVICE || block.kind == ARRAY)
        charge(block.device, -(int64_t)block.mapped_bytes);
}

static CUresult free_kind(CUdeviceptr address, enum memory_kind kind)
{
    struct block *block = block_at(address);
    if (!block || block->kind != kind || block->handle)
        return CUDA_INVALID_VALUE;
    release(block);
    return CUDA_SUCCESS;
}

void free_blocks_of(CUcontext context)
{
    CUdeviceptr next = 0;
    for (struct block *block; (block = block_within(next, UINT64_MAX - next));) {
        next = block->address + block->bytes;
        if (block->owner == context)
            release(block);
    }
}

CUresult do_cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    return allocate(address, DEVICE, bytes);
}

CUresult do_cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch_bytes, size_t width_bytes, size_t height,
                               unsigned element_bytes)
{
    *pitch_bytes = round_up(width_bytes, PACKING_BYTES);
    return allocate(address, DEVICE, *pitch_bytes * height);
}

CUresult do_cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    return allocate(address, MANAGED, bytes);
}

CUresult do_cuMemFree_v2(CUdeviceptr address)
{
    if (!address)
        return CUDA_SUCCESS;
    do_cuCtxSynchronize();
    return free_kind(address, DEVICE) ? free_kind(address, MANAGED) : CUDA_SUCCESS;
}

CUresult do_cuArray3DCreate_v2(CUarray *array, const struct cu_array_3d *shape)
{
    size_t elements = shape->width * (shape->height ?: 1) * (shape->depth ?: 1) * shape->channels;
    return shape->format == CU_FORMAT_FLOAT ? allocate(array, ARRAY, elements * 4) : CUDA_INVALID_VALUE;
}

CUresult do_cuArrayCreate_v2(CUarray *array, const struct cu_array_2d *shape)
{
    struct cu_array_3d flat = {shape->width, shape->height, 0, shape->format, shape->channels};
    return do_cuArray3DCreate_v2(array, &flat);
}

CUresult do_cuArrayDestroy(CUarray array)
{
    return free_kind(array, ARRAY);
}

CUresult do_cuMemAllocHost_v2(void **host, size_t bytes)
{
    CUdeviceptr address = 0;
    CUresult result = allocate(&address, PINNED, bytes);
    *host = (void *)address;
    return result;
}

CUresult do_cuMemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    return do_cuMemAllocHost_v2(host, bytes);
}

CUresult do_cuMemFreeHost(void *host)
{
    return free_kind((uintptr_t)host, PINNED);
}

CUresult do_cuMemHostRegister_v2(void *host, size_t bytes, unsigned flags)
{
    struct block block = owned_block(PINNED, bytes);
    block.address = (uintptr_t)host;
    if (!bytes || block_within(block.address, bytes))
        return CUDA_INVALID_VALUE;
    block_add(block);
    take_time(PINNING_NS);
    return CUDA_SUCCESS;
}

CUresult do_cuMemHostUnregister(void *host)
{
    return do_cuMemFreeHost(host);
}

CUresult do_cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                                uint64_t flags)
{
    *address = reserve_addresses(bytes, PROT_NONE);
    return CUDA_SUCCESS;
}

CUresult do_cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    return block_within(address, bytes) || munmap((void *)address, bytes) ? CUDA_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult do_cuMemCreate(CUmemHandle *handle, size_t bytes, const struct cu_properties *properties,
                        uint64_t flags)
{
    if (!bytes || bytes % GRANULE_BYTES || !is_device(properties->device))
        return CUDA_INVALID_VALUE;
    if (!charge(properties->device, bytes))
        return CUDA_OUT_OF_MEMORY;
    struct handle *made = new_zeroed(sizeof *made);
    *made = (struct handle){bytes, properties->device, 1};
    *handle = (uintptr_t)made;
    return CUDA_SUCCESS;
}

CUresult do_cuMemRetainAllocationHandle(CUmemHandle *handle, void *address)
{
    struct block *mapping = block_within((uintptr_t)address, 1);
    if (!mapping || !mapping->handle)
        return CUDA_INVALID_VALUE;
    mapping->handle->references++;
    *handle = (uintptr_t)mapping->handle;
    return CUDA_SUCCESS;
}

CUresult do_cuMemRelease(CUmemHandle handle)
{
    struct handle *held = (struct handle *)handle;
    if (--held->references == 0) {
        charge(held->device, -(int64_t)held->bytes);
        free(held);
    }
    return CUDA_SUCCESS;
}

CUresult do_cuMemMap(CUdeviceptr address, size_t bytes, size_t offset, CUmemHandle handle, uint64_t flags)
{
    struct handle *held = (struct handle *)handle;
    if (offset || bytes != held->bytes || block_within(address, bytes))
        return CUDA_INVALID_VALUE;
    held->references++;
    block_add((struct block){address, bytes, DEVICE, held->device, .handle = held});
    return CUDA_SUCCESS;
}

CUresult do_cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    for (struct block *mapping; (mapping = block_within(address, bytes)); block_remove(mapping)) {
        if (!mapping->handle)
            return CUDA_INVALID_VALUE;
        do_cuMemRelease((uintptr_t)mapping->handle);
    }
    return CUDA_SUCCESS;
}

CUresult do_cuMemSetAccess(CUdeviceptr address, size_t bytes, const struct cu_access *access, size_t count)
{
    return block_at(address) ? CUDA_SUCCESS : CUDA_INVALID_VALUE;
}
