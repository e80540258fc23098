/* gpu_known [CASE]: does known things on a GPU, and prints them as JSON.
 */
#include "device.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum direction { H2D, D2H, D2D, P2P, DIRECTIONS };

static struct tally {
    size_t count, bytes;
} copies[DIRECTIONS];

static const struct cu_properties on_device = {CU_ALLOCATION_PINNED, 0, CU_LOCATION_DEVICE, 0};
static CUcontext primary;

/* Each function that allocates is one row of "sites". */
static void tell_site(const char *function, const char *kind, size_t count, size_t bytes, size_t live_bytes)
{
    static int told;
    printf(
        "%s\"%s\": {\"kind\": \"%s\", \"allocations\": %zu, \"allocated_bytes\": %zu, \"live_bytes\": %zu}",
        told++ ? ",\n" : "", function, kind, count, bytes, live_bytes);
}

static void plain(void)
{
    CUdeviceptr block;
    for (int i = 0; i < 7; i++) {
        CHECK(cuMemAlloc_v2(&block, 3 * MIB + 5));
        CHECK(cuMemFree_v2(block));
    }
    CHECK(cuMemFree_v2(0));
    tell_site(__func__, "device", 7, 7 * (3 * MIB + 5), 0);
}

static void never_freed(void)
{
    CUdeviceptr block;
    for (int i = 0; i < 3; i++)
        CHECK(cuMemAlloc_v2(&block, 1000)); /* at never freed */
    tell_site(__func__, "device", 3, 3000, 3000);
}

static void summit(void)
{
    CUdeviceptr blocks[4];
    for (int i = 0; i < 4; i++)
        CHECK(cuMemAlloc_v2(&blocks[i], 256 * MIB));
    for (int i = 0; i < 4; i++)
        CHECK(cuMemFree_v2(blocks[i]));
    tell_site(__func__, "device", 4, 1024 * MIB, 0);
}

static void pitched(void)
{
    CUdeviceptr block;
    size_t pitch_bytes;
    CHECK(cuMemAllocPitch_v2(&block, &pitch_bytes, 1000, 300, 4));
    CHECK(cuMemFree_v2(block));
    tell_site(__func__, "pitched", 1, pitch_bytes * 300, 0);
}

static void arrays(void)
{
    CUarray flat, cube;
    CHECK(cuArrayCreate_v2(&flat, &(struct cu_array_2d){256, 128, CU_FORMAT_FLOAT, 2}));
    CHECK(cuArray3DCreate_v2(&cube, &(struct cu_array_3d){64, 32, 16, CU_FORMAT_FLOAT, 4}));
    CHECK(cuArrayDestroy(flat));
    CHECK(cuArrayDestroy(cube));
    tell_site(__func__, "array", 2, (256 * 128 * 2 + 64 * 32 * 16 * 4) * sizeof(float), 0);
}

static void managed(void)
{
    CUdeviceptr block;
    CHECK(cuMemAllocManaged(&block, 4 * MIB, CU_ATTACH_GLOBAL));
    CHECK(cuMemFree_v2(block));
    tell_site(__func__, "managed", 1, 4 * MIB, 0);
}

static void pinned(void)
{
    void *freed, *kept;
    CHECK(cuMemAllocHost_v2(&freed, MIB));
    CHECK(cuMemHostAlloc(&kept, 64 * KIB, 0));
    CHECK(cuMemFreeHost(freed));
    tell_site(__func__, "pinned", 2, MIB + 64 * KIB, 64 * KIB);
}

static void registered(void)
{
    void *host = aligned_alloc(64 * KIB, 128 * KIB);
    CHECK(cuMemHostRegister_v2(host, 128 * KIB, 0));
    CHECK(cuMemHostUnregister(host));
    free(host);
    tell_site(__func__, "registered", 1, 128 * KIB, 0);
}

static void pooled(void)
{
    CUdeviceptr blocks[3];
    CUmemoryPool pool;
    CHECK(cuMemPoolCreate(&pool, &on_device));
    CHECK(cuMemAllocFromPoolAsync(&blocks[0], 5 * MIB, pool, NULL));
    CHECK(cuMemAllocAsync(&blocks[1], 6 * MIB, NULL));
    CHECK(cuMemAllocAsync(&blocks[2], 7 * MIB, NULL));
    CHECK(cuMemFreeAsync(blocks[0], NULL));
    CHECK(cuMemFreeAsync(blocks[1], NULL));
    CHECK(cuStreamSynchronize(NULL));
    CHECK(cuMemFree_v2(blocks[2]));
    CHECK(cuMemPoolTrimTo(pool, 0));
    CHECK(cuMemPoolDestroy(pool));
    tell_site(__func__, "pool", 3, 18 * MIB, 0);
}

/* Memory goes when its last mapping and its last handle have, in either order. */
static void mapped(void)
{
    enum { RELEASED_FIRST, UNMAPPED_FIRST, STILL_MAPPED, STILL_RETAINED, WAYS };
    const size_t bytes = 2 * MIB;
    CUdeviceptr range;
    CHECK(cuMemAddressReserve(&range, 1024 * MIB, 0, 0, 0));
    for (int way = 0; way < WAYS; way++) {
        CUmemHandle handle, again;
        CUdeviceptr place = range + way * bytes;
        CHECK(cuMemCreate(&handle, bytes, &on_device, 0));
        CHECK(cuMemMap(place, bytes, 0, handle, 0));
        CHECK(cuMemSetAccess(place, bytes, &(struct cu_access){CU_LOCATION_DEVICE, 0, CU_ACCESS_READ_WRITE},
                             1));
        if (way == STILL_RETAINED)
            CHECK(cuMemRetainAllocationHandle(&again, (void *)place));
        if (way == UNMAPPED_FIRST)
            CHECK(cuMemUnmap(place, bytes));
        CHECK(cuMemRelease(handle));
        if (way == RELEASED_FIRST || way == STILL_RETAINED)
            CHECK(cuMemUnmap(place, bytes));
    }
    tell_site(__func__, "virtual", WAYS, WAYS * bytes, 2 * bytes);
}

static size_t counted(enum direction direction, size_t bytes)
{
    copies[direction].count++;
    copies[direction].bytes += bytes;
    return bytes;
}

static void copy_every_way(void)
{
    CUstream stream = new_stream();
    CUdeviceptr one, other;
    void *host, *pageable = calloc(1, MIB);
    CHECK(cuMemAlloc_v2(&one, 2 * MIB));
    CHECK(cuMemAlloc_v2(&other, 2 * MIB));
    CHECK(cuMemAllocHost_v2(&host, 2 * MIB));
    CHECK(cuMemcpyHtoD_v2(one, pageable, counted(H2D, MIB)));
    CHECK(cuMemcpyHtoD_v2(one, host, counted(H2D, 100001)));
    CHECK(cuMemcpyDtoH_v2(pageable, one, counted(D2H, 100002)));
    CHECK(cuMemcpyDtoD_v2(other, one, counted(D2D, 100003)));
    CHECK(cuMemcpy(one + 512, (uintptr_t)pageable, counted(H2D, 100004)));
    CHECK(cuMemcpy(other, one + 512, counted(D2D, 100005)));
    CHECK(cuMemcpyAsync((uintptr_t)host + 64, one, counted(D2H, 100006), NULL));
    CHECK(cuMemcpyHtoDAsync_v2(one, host, counted(H2D, 2 * MIB), stream));
    CHECK(cuMemcpyDtoHAsync_v2(host, one, counted(D2H, 100007), stream));
    CHECK(cuMemcpyDtoDAsync_v2(other, one, counted(D2D, 100008), stream));
    struct cu_copy_side here = {.memory = CU_MEMORY_HOST, .host = host, .pitch_bytes = 2048};
    struct cu_copy_side there = {.memory = CU_MEMORY_DEVICE, .device = one, .pitch_bytes = 1024};
    CHECK(cuMemcpy2D_v2(&(struct cu_copy_2d){here, there, 1000, counted(H2D, 300000) / 1000}));
    CHECK(cuMemcpy2DAsync_v2(&(struct cu_copy_2d){there, here, 500, counted(D2H, 100000) / 500}, stream));
    for (int i = 0; i < 5; i++)
        touch(stream, one, MIB);
    CHECK(cuCtxSynchronize());
    if (cuMemcpyHtoD_v2(one + 2 * MIB - 1, host, MIB * MIB) == CUDA_SUCCESS)
        errx(1, "a copy beyond its block succeeded");
    CHECK(cuMemFree_v2(one));
    CHECK(cuMemFree_v2(other));
    CHECK(cuMemFreeHost(host));
    free(pageable);
    tell_site(__func__, "mixed", 3, 6 * MIB, 0);
}

static void tell_copies(void)
{
    static const char *const names[] = {"h2d", "d2h", "d2d", "p2p"};
    int told = 0;
    printf("\"transfers\": {");
    for (int i = 0; i < DIRECTIONS; i++)
        if (copies[i].count)
            printf("%s\"%s\": [%zu, %zu]", told++ ? ", " : "", names[i], copies[i].count, copies[i].bytes);
    printf("}");
}

static void counts(void)
{
    void (*const sites[])(void) = {never_freed, summit,     plain,  pitched, arrays,        managed,
                                   pinned,      registered, pooled, mapped,  copy_every_way};
    printf("\"sites\": {\n");
    for (size_t i = 0; i < sizeof sites / sizeof *sites; i++)
        sites[i]();
    for (int i = 0; i < 20; i++)
        spin(NULL, 1000000);
    CHECK(cuCtxSynchronize());
    printf("},\n\"launches\": {\"spin\": 20, \"touch\": 5}, \"spin_ns\": 20000000, \"peak_bytes\": %zu,\n",
           1024 * MIB + 3000);
    tell_copies();
}

/* A kernel holds the stream until all is queued, so the events time nothing but copies. */
static double bytes_per_second(CUdeviceptr to, CUdeviceptr from, size_t bytes, enum direction direction)
{
    enum { ROUNDS = 12 };
    CUstream stream = new_stream();
    CUevent start, end;
    float elapsed_ms;
    CHECK(cuEventCreate(&start, 0));
    CHECK(cuEventCreate(&end, 0));
    spin(stream, 100000000);
    CHECK(cuEventRecord(start, stream));
    for (int i = 0; i < ROUNDS; i++)
        CHECK(cuMemcpyAsync(to, from, counted(direction, bytes), stream));
    CHECK(cuEventRecord(end, stream));
    CHECK(cuEventSynchronize(end));
    CHECK(cuEventElapsedTime(&elapsed_ms, start, end));
    return ROUNDS * bytes / (elapsed_ms / 1e3);
}

static void bandwidth(void)
{
    const size_t bytes = 64 * MIB;
    CUdeviceptr block;
    void *host;
    CHECK(cuMemAlloc_v2(&block, bytes));
    CHECK(cuMemAllocHost_v2(&host, bytes));
    printf("\"bytes_per_second\": {\"h2d\": %.0f, ", bytes_per_second(block, (uintptr_t)host, bytes, H2D));
    printf("\"d2h\": %.0f},\n", bytes_per_second((uintptr_t)host, block, bytes, D2H));
    tell_copies();
}

static void migrations(void)
{
    const size_t bytes = 8 * MIB;
    CUdeviceptr block;
    CHECK(cuMemAllocManaged(&block, bytes, CU_ATTACH_GLOBAL));
    memset((void *)block, 1, bytes);
    touch(NULL, block, bytes);
    CHECK(cuMemPrefetchAsync(block, bytes, CU_DEVICE_CPU, NULL));
    CHECK(cuMemPrefetchAsync(block, bytes, 0, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuMemFree_v2(block));
    printf("\"migrated_bytes\": {\"h2d\": %zu, \"d2h\": %zu}", 2 * bytes, bytes);
}

static void peers(void)
{
    CUcontext second;
    CUdeviceptr here, there;
    CHECK(cuMemAlloc_v2(&here, 8 * MIB));
    CHECK(cuCtxCreate_v2(&second, 0, 1));
    CHECK(cuMemAlloc_v2(&there, 16 * MIB));
    CHECK(cuMemcpyPeer(there, second, here, primary, counted(P2P, 8 * MIB)));
    CHECK(cuMemcpy(here, there, counted(P2P, 4 * MIB)));
    CHECK(cuCtxSynchronize());
    printf("\"device_bytes\": [%zu, %zu], ", 8 * MIB, 16 * MIB);
    tell_copies();
}

static void pool_size(void)
{
    CUdeviceptr block;
    uint64_t reserved_bytes;
    CUmemoryPool kept = keep_default_pool();
    for (int i = 0; i < 5; i++)
        CHECK(cuMemAllocAsync(&block, 7 * MIB, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuMemPoolGetAttribute(kept, CU_POOL_RESERVED_BYTES, &reserved_bytes));
    printf("\"reserved_bytes\": %zu", (size_t)reserved_bytes);
}

static void devices(void)
{
    int count;
    size_t free_bytes, total_bytes;
    CHECK(cuDeviceGetCount(&count));
    CHECK(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    printf("\"devices\": %d, \"total_bytes\": %zu", count, total_bytes);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"counts", counts},
        {"bandwidth", bandwidth},
        {"migrations", migrations},
        {"peers", peers},
        {"pool", pool_size},
        {"devices", devices},
        {},
    };
    primary = open_device();
    printf("{");
    run_case(cases, argc > 1 ? argv[1] : "counts");
    printf("}\n");
    return 0;
}
