/* Takes 100 faults a round at the end of a known chain of calls.
 * usage: stack_cases CASE ROUNDS [LIBRARY...]
 * The tests build it in many ways, also as a library, and rename touch_pages to tell the builds apart. They
 * find a call's line by its "at" comment. */
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

enum { PAGES = 100, SPARE_STACK_BYTES = 64 << 10 };

static char **libraries;
static char spare_stack[SPARE_STACK_BYTES];

static char *map_pages(long bytes)
{
    char *region = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED)
        err(1, "mmap");
    madvise(region, bytes, MADV_NOHUGEPAGE);
    return region;
}

FRAME static void touch_pages(void)
{
    long page_bytes = getpagesize(), bytes = PAGES * page_bytes;
    char *region = map_pages(bytes);
    for (long offset = 0; offset < bytes; offset += page_bytes)
        ((volatile char *)region)[offset] = 1; /* at touch_pages */
    munmap(region, bytes);
}

INLINED void inner(void)
{
    touch_pages(); /* at inner */
}

INLINED void middle(void)
{
    inner(); /* at middle */
}

void outer(void);
FRAME void outer(void)
{
    middle(); /* at outer */
}

static void rust_legacy(void) __asm__("_ZN5shelf5Store4fill17h0123456789abcdefE");
static void rust_v0(void) __asm__("_RNvNtCs1234_5shelf5stock6refill");

FRAME static void rust_legacy(void)
{
    outer();
}

FRAME static void rust_v0(void)
{
    rust_legacy();
}

FRAME static void handler(int number)
{
    outer();
}

FRAME static void in_handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

FRAME static void on_signal_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    in_handler();
}

FRAME static void *worker(void *unused)
{
    outer();
    return NULL;
}

FRAME static void in_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, worker, NULL) || pthread_join(thread, NULL))
        errx(1, "no thread");
}

FRAME static void in_context(void)
{
    ucontext_t home, away;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack};
    away.uc_link = &home;
    makecontext(&away, outer, 0);
    swapcontext(&home, &away);
}

FRAME static void in_vdso(void)
{
    long page_bytes = getpagesize(), bytes = PAGES * page_bytes;
    char *region = map_pages(bytes);
    for (long offset = 0; offset < bytes; offset += page_bytes)
        clock_gettime(CLOCK_MONOTONIC_COARSE, (void *)(region + offset));
    munmap(region, bytes);
}

FRAME static void descend(int levels) /* NOLINT(misc-no-recursion) */
{
    char ballast[1024];
    __asm__ volatile("" : : "r"(ballast) : "memory");
    if (levels)
        descend(levels - 1);
    else
        outer();
}

static void too_deep(void)
{
    descend(200);
}

/* Makes code that keeps a frame pointer and calls its argument, in the file or else in anonymous memory. */
FRAME static void run_made_code(int fd)
{
#ifdef __x86_64__
    static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    static const uint32_t code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    char *made = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "we");
    if (made == MAP_FAILED || !map)
        err(1, "no place for code or for its name");
    memcpy(made, code, sizeof code);
    __builtin___clear_cache(made, made + sizeof code);
    fprintf(map, "%lx %zx JS:*made code.js:1\n", (unsigned long)made, sizeof code);
    fclose(map);
    ((void (*)(void (*)(void)))made)(outer);
}

static void in_jit(void)
{
    run_made_code(-1);
}

static void in_memfd_jit(void)
{
    int fd = memfd_create("code", 0);
    if (ftruncate(fd, getpagesize()))
        err(1, "memfd");
    run_made_code(fd);
}

/* Prints where each one was. */
FRAME static void in_libraries(void)
{
    for (char **path = libraries; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        void (*entry)(void) = library ? (void (*)(void))dlsym(library, "outer") : NULL;
        if (!entry)
            errx(1, "cannot load %s", *path);
        printf("%p\n", (void *)entry);
        entry();
        dlclose(library);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"plain", outer},        {"rust", rust_v0},           {"signal", in_handler},
        {"thread", in_thread},   {"context", in_context},     {"altstack", on_signal_stack},
        {"vdso", in_vdso},       {"deep", too_deep},          {"jit", in_jit},
        {"memfd", in_memfd_jit}, {"libraries", in_libraries},
    };
    for (size_t i = 0; argc > 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        libraries = argv + 3;
        /* Volatile, so that the compiler keeps one call for all rounds. */
        for (volatile long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
            cases[i].run(); /* at main */
            if (rounds > 1)
                usleep(10000);
        }
        return 0;
    }
    errx(2, "usage: stack_cases CASE ROUNDS [LIBRARY...]");
}
