/* gpu_quirks CASE [COUNT]: calls the driver of this folder as soon as it has loaded it. */
#include "../../programs/arguments.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { ARGUMENTS = 11, STREAM = 0x5000, OTHER_STREAM = 0x6000 };
typedef uint64_t word;

static void *driver;
static long count;
static char host[4096];

/* Every call gets all the arguments that a launch has. */
static int call(const char *name, const word a[ARGUMENTS])
{
    int (*function)(word, word, word, word, word, word, word, word, word, word, word) = dlsym(driver, name);
    if (!function)
        errx(1, "%s", dlerror());
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}
#define CALL(name, ...) call(#name, (const word[ARGUMENTS]){__VA_ARGS__})

static word get(const char *name, word argument, const char *text)
{
    word result = 0;
    call(name, (const word[ARGUMENTS]){(word)&result, argument, (word)text});
    return result;
}

static void nest(void)
{
    word block = get("cuMemAllocManaged", 1000, NULL);
    get("cuMemAllocHost_v2", 2000, NULL);
    for (int i = 0; i < 3; i++)
        CALL(cuMemcpyHtoD_v2, block, (word)host, 100);
    CALL(cuMemcpyDtoD_v2, block, block + 500, 50);
}

/* As a runtime's layers: both callers reach the driver at one depth, and by the same frames. */
static void through_layers(int layers, word bytes) // NOLINT(misc-no-recursion)
{
    if (layers) {
        through_layers(layers - 1, bytes);
        return;
    }
    word block = get("cuMemAlloc_v2", bytes, NULL);
    CALL(cuMemcpyHtoDAsync_v2, block, (word)host, bytes, STREAM);
    CALL(cuMemFree_v2, block);
}

static void first_caller(void)
{
    through_layers(40, 100);
}

static void second_caller(void)
{
    through_layers(40, 300);
}

static void two_callers(void)
{
    for (long i = 0; i < count; i++) {
        first_caller();
        second_caller();
    }
}

/* COUNT copies to the device, of 1, 2, 3... bytes, and in three dimensions one back and one from an array. */
static void batch(void)
{
    enum { MOST = 5000, POINTER = 1, ARRAY };
    static word targets[MOST], sources[MOST], sizes[MOST];
    word block = get("cuMemAlloc_v2", 1 << 20, NULL);
    for (int i = 0; i < MOST; i++)
        targets[i] = block, sources[i] = (word)host, sizes[i] = i + 1;
    CALL(cuMemcpyBatchAsync_v2, (word)targets, (word)sources, (word)sizes, count < MOST ? count : MOST);
    const word copies[][14] = {{POINTER, block, [5] = POINTER, (word)host, [10] = 2, 3, 7},
                               {ARRAY, 0x100, [5] = POINTER, (word)host, [10] = 1, 1, 1}};
    CALL(cuMemcpy3DBatchAsync_v2, 2, (word)copies);
}

static void launch(word kernel, word stream, int times)
{
    while (times--)
        CALL(cuLaunchKernel, kernel, [8] = stream);
}

static void *launch_beside_capture(void *kernel)
{
    launch((word)kernel, STREAM, 100);
    CALL(cuLaunchKernelEx, (word)(word[7]){[4] = STREAM}, (word)kernel);
    launch((word)kernel, OTHER_STREAM, 5);
    CALL(cuLaunchKernelEx, (word)(word[7]){[4] = OTHER_STREAM}, (word)kernel);
    return NULL;
}

static void launch_kernels(void)
{
    word kernel = get("cuLibraryGetKernel", 0x1000, "_Z5scalePfi");
    launch(kernel, 0, 1);
    CALL(cuLaunchCooperativeKernel_ptsz, get("cuKernelGetFunction", kernel, NULL));
    launch(get("cuLibraryGetKernel", 0x1000, "successor"), 0, 3);
    launch(0x2000, 0, 4);

    pthread_t thread;
    CALL(cuStreamBeginCapture_v2, STREAM);
    pthread_create(&thread, NULL, launch_beside_capture, (void *)get("cuLibraryGetKernel", 0x3000, "beside"));
    pthread_join(thread, NULL);
    CALL(cuStreamEndCapture, STREAM);
    for (int i = 0; i < 7; i++)
        CALL(cuGraphLaunch, 0x4000 + i, STREAM);
}

/* Three calls that each wait for input, and after each a block of 100 bytes and a launch. */
static void wait_in_calls(void)
{
    word kernel = get("cuLibraryGetKernel", 0x1000, "early");
    for (int i = 0; i < 3; i++) {
        if (!get("cuMemAlloc_v2", 777, NULL))
            errx(1, "no block");
        get("cuMemAlloc_v2", 100, NULL);
        launch(kernel, 0, 1);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } CASES[] = {{"nest", nest},
                 {"callers", two_callers},
                 {"batch", batch},
                 {"kernels", launch_kernels},
                 {"wait", wait_in_calls}};
    count = argc > 2 ? count_argument(argv[2]) : 1;
    if (!(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        errx(1, "%s", dlerror());
    for (size_t i = 0; argc > 1 && i < sizeof CASES / sizeof *CASES; i++) {
        if (!strcmp(argv[1], CASES[i].name)) {
            CASES[i].run();
            return 0;
        }
    }
    errx(2, "usage: gpu_quirks CASE [COUNT]");
}
