/* gpu_habits HABIT: a way of using a GPU that deserves one finding, or a healthy twin that deserves none. */
#include "device.h"

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { US = 1000, MS = 1000 * US, REQUESTS = 1000, REQUEST_NS = 2500 * US };

static const char *habit;
static CUstream stream;

static bool is(const char *name)
{
    return strcmp(habit, name) == 0;
}

static CUdeviceptr on_device(size_t bytes)
{
    CUdeviceptr block;
    CHECK(cuMemAlloc_v2(&block, bytes));
    return block;
}

static char *pinned(size_t bytes)
{
    void *host;
    CHECK(cuMemAllocHost_v2(&host, bytes));
    return host;
}

static void work_for(uint64_t duration_ns)
{
    for (uint64_t end_ns = now_ns() + duration_ns; now_ns() < end_ns;) {
        spin(stream, 10 * MS);
        CHECK(cuStreamSynchronize(stream));
    }
}

static void send_table(void)
{
    const size_t bytes = 4 * MIB;
    CUdeviceptr table = on_device(bytes);
    char *host = pinned(bytes);
    for (int round = 0; round < 32; round++) {
        memset(host, is("changed-copy") ? round : 1, bytes);
        host[12345] = is("barely-changed") ? round : 1;
        CHECK(cuMemcpyHtoDAsync_v2(table, host, bytes, stream)); /* at repeated-copy */
        CHECK(cuStreamSynchronize(stream));
    }
}

static void send_rows(void)
{
    const size_t bytes = 8 * MIB, step = is("small-copies") ? KIB : bytes;
    CUdeviceptr rows = on_device(bytes);
    char *host = pinned(bytes);
    for (size_t done = 0; done < bytes; done += step)
        CHECK(cuMemcpyHtoDAsync_v2(rows + done, host + done, step, stream)); /* at small-copies */
}

static void send_batches(void)
{
    const size_t bytes = 16 * MIB;
    char *host = is("pinned-copy") ? pinned(bytes) : malloc(bytes);
    CUdeviceptr batch = on_device(bytes);
    for (int round = 0; round < 48; round++) {
        memset(host, round, bytes);
        batch = is("pageable-once") ? on_device(bytes) : batch;
        CHECK(cuMemcpyHtoD_v2(batch, host, bytes)); /* at pageable-copy */
    }
}

static void fetch_columns(void)
{
    const size_t bytes = 2 * MIB, width_bytes = is("slow-copy") ? 8 : 64 * KIB;
    struct cu_copy_2d copy = {
        .from = {.memory = CU_MEMORY_DEVICE, .device = on_device(8 * bytes), .pitch_bytes = 8 * width_bytes},
        .to = {.memory = CU_MEMORY_HOST, .host = pinned(8 * bytes), .pitch_bytes = 8 * width_bytes},
        .width_bytes = width_bytes,
        .height = bytes / width_bytes,
    };
    for (int round = 0; round < 64; round++)
        CHECK(cuMemcpy2D_v2(&copy)); /* at slow-copy */
}

static void stall(int signal_number)
{
    sleep_until(now_ns() + 20 * MS);
}

/* As on a busy host, the thread loses its CPU in some of its calls. */
static void fetch_with_stalls(void)
{
    const size_t bytes = 16 * MIB;
    CUdeviceptr results = on_device(bytes);
    char *host = pinned(bytes);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = stall}, NULL);
    for (int round = 0; round < 48; round++) {
        ualarm(round % 8 ? 0 : 100, 0);
        CHECK(cuMemcpyDtoH_v2(host, results, bytes));
    }
}

static void fetch_volume(void)
{
    const size_t bytes = 256 * MIB;
    CUdeviceptr volume = on_device(bytes);
    CUstream computing = is("large-copy") ? stream : new_stream();
    char *host = pinned(bytes);
    for (int round = 0; round < 12; round++) {
        spin(computing, 15 * MS);
        CHECK(cuMemcpyDtoHAsync_v2(host, volume, bytes, stream)); /* at large-copy */
    }
}

static void fetch_results(void)
{
    const size_t bytes = 16 * MIB;
    CUdeviceptr results = on_device(bytes);
    char *host = pinned(bytes);
    for (int round = 0; round < 200; round++) {
        spin(NULL, 100 * US);
        if (is("sync-copy"))
            CHECK(cuMemcpyDtoH_v2(host, results, bytes)); /* at sync-copy */
        else
            CHECK(cuMemcpyDtoHAsync_v2(host, results, bytes, stream));
    }
}

static void use_scratch(void)
{
    CUdeviceptr scratch = 0;
    for (int round = 0; round < 500; round++) {
        if (is("churn") || !scratch) {
            CHECK(cuMemFree_v2(scratch));
            CHECK(cuMemAlloc_v2(&scratch, 8 * MIB)); /* at churn */
        }
        spin(stream, 20 * US);
        CHECK(cuStreamSynchronize(stream));
    }
}

static void use_pool(void)
{
    CUdeviceptr scratch;
    if (is("pool-kept"))
        keep_default_pool();
    for (int round = 0; round < 300; round++) {
        CHECK(cuMemAllocAsync(&scratch, 32 * MIB, stream)); /* at pool-threshold */
        spin(stream, 20 * US);
        CHECK(cuMemFreeAsync(scratch, stream));
        CHECK(cuStreamSynchronize(stream));
    }
}

static void make_tiles(void)
{
    CUdeviceptr tile;
    for (int i = 0; i < 64; i++)
        CHECK(cuMemAlloc_v2(&tile, is("rounding") ? 2 * MIB + KIB : 4 * MIB)); /* at rounding */
}

static void finish_request(int number, CUdeviceptr buffer)
{
    static CUdeviceptr kept[REQUESTS];
    if (is("sawtooth")) {
        kept[number % 100] = buffer;
        for (int i = 0; number % 100 == 99 && i < 100; i++)
            CHECK(cuMemFree_v2(kept[i]));
    } else if (is("cache") && number % 10 == 0) {
        CHECK(cuMemFree_v2(kept[number / 10 % 16]));
        kept[number / 10 % 16] = buffer;
    } else if (is("weights") ? number > 200 : number % 10) {
        CHECK(cuMemFree_v2(buffer));
    }
}

/* The blocks are small, so that most come from granules that the driver already has, at little cost. */
static void serve(void)
{
    uint64_t start_ns = now_ns();
    on_device(KIB);
    for (int number = 0; number < REQUESTS; number++) {
        CUdeviceptr buffer;
        CHECK(cuMemAlloc_v2(&buffer, 64 * KIB)); /* at leak */
        finish_request(number, buffer);
        sleep_until(start_ns + (uint64_t)number * REQUEST_NS);
    }
    if (is("leak-and-release")) { /* as the runtime does at exit */
        CHECK(cuDevicePrimaryCtxRelease_v2(0));
        exit(0);
    }
}

/* Half of the blocks go: every other one, or for the packed twins the later half. */
static bool is_dropped(int index, int count)
{
    return strstr(habit, "packed") ? index >= count / 2 : index % 2;
}

static void thin_out_blocks(void)
{
    CUdeviceptr blocks[320];
    int count = is("few-stranded") ? 16 : 320;
    for (int i = 0; i < count; i++)
        CHECK(cuMemAlloc_v2(&blocks[i], 512 * KIB)); /* at checkerboard */
    for (int i = 0; i < count; i++)
        if (is_dropped(i, count))
            CHECK(cuMemFree_v2(blocks[i]));
    for (int i = 0; i < 4; i++)
        on_device(MIB);
    work_for(800 * MS);
}

static void thin_out_pool(void)
{
    CUdeviceptr blocks[64];
    keep_default_pool();
    for (int i = 0; i < 64; i++)
        CHECK(cuMemAllocAsync(&blocks[i], 4 * MIB, stream)); /* at pool-checkerboard */
    for (int i = 0; i < 64; i++)
        if (is_dropped(i, 64))
            CHECK(cuMemFreeAsync(blocks[i], stream));
    for (int i = 0; i < 4; i++)
        CHECK(cuMemAllocAsync(&blocks[i], 8 * MIB, stream));
    work_for(400 * MS);
}

static size_t device_share(double share)
{
    size_t free_bytes, total_bytes;
    CHECK(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    return (size_t)(total_bytes * share) / (2 * MIB) * (2 * MIB);
}

static void ask_too_much(void)
{
    CUdeviceptr held, wanted;
    CHECK(cuMemAlloc_v2(&held, device_share(0.4))); /* at holder */
    for (int attempt = 0; attempt < (is("retry") ? 2 : 1); attempt++) {
        CHECK(cuMemFree_v2(attempt ? held : 0));
        CUresult result = cuMemAlloc_v2(&wanted, device_share(0.7)); /* at out-of-memory */
        if (result != (attempt ? CUDA_SUCCESS : CUDA_OUT_OF_MEMORY))
            errx(1, "attempt %d gave %d", attempt, result);
    }
}

static void fill_device(void)
{
    on_device(device_share(is("roomy") ? 0.1 : 0.82));
    for (int step = 0; step < (is("filling") ? 60 : 20); step++) {
        if (is("filling"))
            on_device(device_share(0.001));
        work_for(35 * MS);
    }
}

/* Each fault, then its twins. */
// clang-format off
static const struct test_case habits[] = {
    {"repeated-copy", send_table}, {"changed-copy", send_table}, {"barely-changed", send_table},
    {"small-copies", send_rows}, {"one-copy", send_rows},
    {"pageable-copy", send_batches}, {"pinned-copy", send_batches}, {"pageable-once", send_batches},
    {"slow-copy", fetch_columns}, {"wide-copy", fetch_columns}, {"stalled-copy", fetch_with_stalls},
    {"large-copy", fetch_volume}, {"overlapped-copy", fetch_volume},
    {"sync-copy", fetch_results}, {"async-copy", fetch_results},
    {"churn", use_scratch}, {"reuse", use_scratch},
    {"pool-threshold", use_pool}, {"pool-kept", use_pool},
    {"rounding", make_tiles}, {"round-sizes", make_tiles},
    {"leak", serve}, {"leak-and-release", serve}, {"weights", serve}, {"sawtooth", serve}, {"cache", serve},
    {"checkerboard", thin_out_blocks}, {"packed", thin_out_blocks}, {"few-stranded", thin_out_blocks},
    {"pool-checkerboard", thin_out_pool}, {"pool-packed", thin_out_pool},
    {"out-of-memory", ask_too_much}, {"retry", ask_too_much},
    {"full", fill_device}, {"filling", fill_device}, {"roomy", fill_device},
    {},
};
// clang-format on

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: gpu_habits HABIT");
    habit = argv[1];
    open_device();
    stream = new_stream();
    run_case(habits, habit);
    CHECK(cuCtxSynchronize());
    return 0;
}
