/* gpu_hazards HAZARD [COUNT]: what could make a profiler hang, crash, miscount or change a CUDA program. */
#include "../programs/arguments.h"
#include "device.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static long count;

/* Keeps one block of 2 MiB, and makes three copies of 64 KiB to it and four launches. */
static void some_work(void)
{
    static char host[64 * KIB];
    CUdeviceptr block;
    CHECK(cuMemAlloc_v2(&block, 2 * MIB));
    for (int i = 0; i < 3; i++)
        CHECK(cuMemcpyHtoD_v2(block, host, sizeof host));
    for (int i = 0; i < 4; i++)
        spin(NULL, 1000);
    CHECK(cuCtxSynchronize());
}

static void open_and_work(void)
{
    open_device();
    some_work();
}

static void in_child(void (*action)(void))
{
    int status;
    if (fork() == 0) {
        action();
        exit(7);
    }
    wait(&status);
    printf("child status %#x\n", status);
}

static void try_to_allocate(void)
{
    CUdeviceptr block;
    printf("allocation in the child: %d\n", cuMemAlloc_v2(&block, MIB));
}

static void fork_after_init(void)
{
    open_and_work();
    in_child(try_to_allocate);
    some_work();
}

static void fork_before_init(void)
{
    in_child(open_and_work);
    open_and_work();
}

static void exec_self(void)
{
    open_and_work();
    execl("/proc/self/exe", "gpu_hazards", "plain", NULL);
    err(1, "exec");
}

static void exit_at_once(void)
{
    open_and_work();
    _exit(5);
}

static void get_killed(void)
{
    open_and_work();
    raise(SIGKILL);
}

static void *work_in_thread(void *context)
{
    CHECK(cuCtxSetCurrent(context));
    for (int i = 0; i < 5; i++)
        some_work();
    return NULL;
}

static void four_threads(void)
{
    CUcontext context = open_device();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work_in_thread, context);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void *cupti(const char *name)
{
    void *library = dlopen("libcupti.so.13", RTLD_NOW) ?: dlopen("libcupti.so.12", RTLD_NOW);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        errx(1, "cannot find CUPTI's %s", name);
    return function;
}

static _Atomic int own_callbacks, own_kernels;

static void on_own_callback(void *user, int domain, uint32_t id, const void *data)
{
    own_callbacks++;
}

static void give_own_buffer(uint8_t **buffer, size_t *bytes, size_t *most_records)
{
    *bytes = MIB;
    *buffer = malloc(MIB);
    *most_records = 0;
}

static void take_own_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t used)
{
    int (*next)(uint8_t *, size_t, uint32_t **) = cupti("cuptiActivityGetNextRecord");
    for (uint32_t *record = NULL; next(buffer, used, &record) == 0;)
        own_kernels++;
    free(buffer);
}

static void start_own_profiler(void)
{
    enum { DRIVER_DOMAIN = 1, MEM_ALLOC_V2 = 243, CONCURRENT_KERNEL = 10 };
    int (*subscribe)(void **, void *, void *) = cupti("cuptiSubscribe");
    int (*enable_callback)(uint32_t, void *, int, uint32_t) = cupti("cuptiEnableCallback");
    int (*register_buffers)(void *, void *) = cupti("cuptiActivityRegisterCallbacks");
    int (*enable_records)(int) = cupti("cuptiActivityEnable");
    void *subscriber;
    CHECK(subscribe(&subscriber, on_own_callback, NULL));
    CHECK(enable_callback(1, subscriber, DRIVER_DOMAIN, MEM_ALLOC_V2));
    CHECK(register_buffers(give_own_buffer, take_own_buffer));
    CHECK(enable_records(CONCURRENT_KERNEL));
}

static void end_own_profiler(void)
{
    int (*flush)(uint32_t) = cupti("cuptiActivityFlushAll");
    CHECK(flush(1));
    printf("own profiler: %d callbacks, %d records\n", own_callbacks, own_kernels);
}

static void cupti_before_init(void)
{
    start_own_profiler();
    open_and_work();
    end_own_profiler();
}

static void cupti_after_init(void)
{
    open_and_work();
    start_own_profiler();
    some_work();
    end_own_profiler();
}

static void in_doomed_context(void)
{
    CUdeviceptr block;
    CHECK(cuMemAlloc_v2(&block, 64 * MIB));
}

/* No two doomed blocks are live at once. Releasing a context that is still retained frees nothing. */
static void end_contexts(void)
{
    CUcontext context;
    open_device();
    in_doomed_context();
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
    open_device();
    in_doomed_context();
    CHECK(cuDevicePrimaryCtxReset_v2(0));
    open_and_work();
    CHECK(cuCtxCreate_v2(&context, 0, 0));
    in_doomed_context();
    CHECK(cuCtxDestroy_v2(context));
    open_device();
    CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

/* Two kernels and a copy of 1 MiB are captured, and run COUNT times. */
static void capture(void)
{
    CUgraph graph, runnable;
    CUdeviceptr block;
    void *host;
    open_device();
    CUstream stream = new_stream();
    CHECK(cuMemAlloc_v2(&block, MIB));
    CHECK(cuMemAllocHost_v2(&host, MIB));
    CHECK(cuStreamBeginCapture_v2(stream, 0));
    spin(stream, 1000);
    spin(stream, 1000);
    CHECK(cuMemcpyDtoHAsync_v2(host, block, MIB, stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&runnable, graph, 0));
    for (long i = 0; i < count; i++)
        CHECK(cuGraphLaunch(runnable, stream));
    CHECK(cuStreamSynchronize(stream));
}

/* COUNT events: of each ten, four allocations of 4 KiB, their frees, a launch and a copy of 256 bytes. */
static void flood(void)
{
    CUdeviceptr blocks[4];
    open_device();
    keep_default_pool();
    CUstream stream = new_stream();
    for (long done = 0; done < count; done += 10) {
        for (int i = 0; i < 4; i++)
            CHECK(cuMemAllocAsync(&blocks[i], 4 * KIB, stream));
        spin(stream, 0);
        CHECK(cuMemcpyDtoDAsync_v2(blocks[0], blocks[1], 256, stream));
        for (int i = 0; i < 4; i++)
            CHECK(cuMemFreeAsync(blocks[i], stream));
    }
    CHECK(cuStreamSynchronize(stream));
}

/* Prints the nanoseconds that each of COUNT launches took. */
static void time_launches(void)
{
    open_and_work();
    CUstream stream = new_stream();
    uint64_t start_ns = now_ns();
    for (long i = 0; i < count; i++)
        spin(stream, 0);
    CHECK(cuStreamSynchronize(stream));
    printf("%.1f\n", (double)(now_ns() - start_ns) / count);
}

static void in_early_block(CUdeviceptr *block)
{
    CHECK(cuMemAlloc_v2(block, 32 * MIB));
}

/* At each SIGUSR1 it frees a block from before, if one is left, and does some work. SIGTERM ends it. */
static void await_orders(void)
{
    sigset_t orders;
    sigemptyset(&orders);
    sigaddset(&orders, SIGUSR1);
    sigaddset(&orders, SIGTERM);
    sigprocmask(SIG_BLOCK, &orders, NULL);
    CUdeviceptr early;
    open_device();
    in_early_block(&early);
    puts("ready");
    for (; sigwaitinfo(&orders, NULL) != SIGTERM; early = 0) {
        CHECK(cuMemFree_v2(early));
        some_work();
        puts("worked");
    }
}

static void copy_from_the_wrong_side(void)
{
    CUdeviceptr block;
    open_device();
    CHECK(cuMemAlloc_v2(&block, 2 * MIB));
    printf("result %d\n", cuMemcpyHtoD_v2(block, (const void *)(block + MIB), MIB));
}

static void only_open(void)
{
    open_device();
}

int main(int argc, char **argv)
{
    static const struct test_case hazards[] = {
        {"plain", open_and_work},
        {"idle", only_open},
        {"fork", fork_after_init},
        {"fork-first", fork_before_init},
        {"exec", exec_self},
        {"_exit", exit_at_once},
        {"kill", get_killed},
        {"threads", four_threads},
        {"cupti-before", cupti_before_init},
        {"cupti-after", cupti_after_init},
        {"contexts", end_contexts},
        {"capture", capture},
        {"flood", flood},
        {"launches", time_launches},
        {"await", await_orders},
        {"wrong-side", copy_from_the_wrong_side},
        {},
    };
    if (argc < 2)
        errx(2, "usage: gpu_hazards HAZARD [COUNT]");
    count = argc > 2 ? count_argument(argv[2]) : 1;
    setvbuf(stdout, NULL, _IOLBF, 0);
    run_case(hazards, argv[1]);
    return 0;
}
