/* A driver that does nothing, at once. Its exports call each other, and end by jumps. */
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

#define EXPORT __attribute__((noinline, visibility("default"))) int
enum { OUT_OF_MEMORY = 2, WAITING_BYTES = 777 };

static volatile int success;

static int give_address(uint64_t *address, uint64_t bytes)
{
    static uint64_t next = UINT64_C(1) << 44;
    if (bytes >> 40)
        return OUT_OF_MEMORY;
    *address = next;
    next += bytes;
    return success;
}

static int (*volatile allocate)(uint64_t *, uint64_t) = give_address;

/* One size waits for a byte of input. */
EXPORT cuMemAlloc_v2(uint64_t *address, uint64_t bytes)
{
    if (bytes == WAITING_BYTES && (puts("waiting") < 0 || fflush(stdout) || read(0, &(char){0}, 1) != 1))
        return 1;
    return give_address(address, bytes);
}

EXPORT cuMemAllocManaged(uint64_t *address, uint64_t bytes)
{
    return cuMemAlloc_v2(address, bytes) | success;
}

EXPORT cuMemAllocHost_v2(uint64_t *address, uint64_t bytes)
{
    return allocate(address, bytes);
}

#define IDLE(name)                                                                                           \
    EXPORT name(void)                                                                                        \
    {                                                                                                        \
        return success;                                                                                      \
    }
IDLE(cuMemFree_v2)
IDLE(cuMemcpyHtoDAsync_v2)
IDLE(cuMemcpyBatchAsync_v2)
IDLE(cuMemcpy3DBatchAsync_v2)
IDLE(cuLaunchKernel)
IDLE(cuLaunchKernelEx)
IDLE(cuLaunchCooperativeKernel_ptsz)
IDLE(cuGraphLaunch)
IDLE(cuStreamBeginCapture_v2)
IDLE(cuStreamEndCapture)

EXPORT cuMemcpyHtoD_v2(void)
{
    return cuMemcpyHtoDAsync_v2();
}

EXPORT cuMemcpyDtoD_v2(void)
{
    return cuLaunchKernel() | success;
}

/* The handle is the library's own, so that it can come again under another name. */
EXPORT cuLibraryGetKernel(uint64_t *kernel, uint64_t library, const char *name)
{
    *kernel = library;
    return success;
}

EXPORT cuKernelGetFunction(uint64_t *function, uint64_t kernel)
{
    *function = kernel + 8;
    return success;
}
