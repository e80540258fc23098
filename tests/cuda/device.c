#include "device.h"

#include <err.h>
#include <string.h>
#include <time.h>

static const char kernels_ptx[] = ".version 6.4\n.target sm_75\n.address_size 64\n"
                                  ".visible .entry spin(.param .u64 duration) {\n"
                                  "  .reg .u64 end, now; .reg .pred more;\n"
                                  "  ld.param.u64 end, [duration];\n"
                                  "  mov.u64 now, %globaltimer;\n"
                                  "  add.u64 end, end, now;\n"
                                  "again:\n"
                                  "  mov.u64 now, %globaltimer;\n"
                                  "  setp.lt.u64 more, now, end;\n"
                                  "  @more bra again;\n"
                                  "  ret;\n"
                                  "}\n"
                                  ".visible .entry touch(.param .u64 address, .param .u64 bytes) {\n"
                                  "  .reg .u64 next, end; .reg .pred more;\n"
                                  "  ld.param.u64 next, [address];\n"
                                  "  ld.param.u64 end, [bytes];\n"
                                  "  add.u64 end, end, next;\n"
                                  "again:\n"
                                  "  st.u8 [next], 1;\n"
                                  "  add.u64 next, next, 4096;\n"
                                  "  setp.lt.u64 more, next, end;\n"
                                  "  @more bra again;\n"
                                  "  ret;\n"
                                  "}\n";

CUfunction spin_kernel, touch_kernel;

void check(CUresult result, const char *call)
{
    if (result)
        errx(1, "%s failed with CUDA error %d", call, result);
}

void run_case(const struct test_case *cases, const char *name)
{
    while (cases->name && strcmp(cases->name, name))
        cases++;
    if (!cases->name)
        errx(2, "there is no case '%s'", name);
    cases->run();
}

CUcontext open_device(void)
{
    CUcontext context;
    CUmodule module;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoadData(&module, kernels_ptx));
    CHECK(cuModuleGetFunction(&spin_kernel, module, "spin"));
    CHECK(cuModuleGetFunction(&touch_kernel, module, "touch"));
    return context;
}

CUstream new_stream(void)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

CUmemoryPool keep_default_pool(void)
{
    CUmemoryPool pool;
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolSetAttribute(pool, CU_POOL_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX}));
    return pool;
}

void spin(CUstream stream, uint64_t duration_ns)
{
    CHECK(cuLaunchKernel(spin_kernel, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&duration_ns}, NULL));
}

void touch(CUstream stream, CUdeviceptr address, size_t bytes)
{
    struct cu_launch launch = {{1, 1, 1}, {1, 1, 1}, .stream = stream};
    CHECK(cuLaunchKernelEx(&launch, touch_kernel, (void *[]){&address, &bytes}, NULL));
}

uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void sleep_until(uint64_t time_ns)
{
    struct timespec wake = {time_ns / 1000000000, time_ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
}
