/* heap_hazards CASE: does something that a preloaded library could spoil, and allocates 100 blocks of 1,000
 * bytes in `after`. Before main, `early` allocates 12,345 bytes. */
#include "arguments.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

static void *volatile sink;

__attribute__((constructor)) static void early(void)
{
    sink = malloc(12345);
}

static void after(void)
{
    for (int i = 0; i < 100; i++) {
        errno = EDOM;
        sink = malloc(1000);
        if (errno != EDOM)
            errx(1, "malloc changed errno");
    }
}

static void *allocate_forever(void *unused)
{
    for (;;)
        free(sink = malloc(100));
    return unused;
}

static void start_allocating_threads(void)
{
    pthread_t thread;
    for (int i = 0; i < 2; i++)
        pthread_create(&thread, NULL, allocate_forever, NULL);
}

static void fork_among_threads(void)
{
    void *inherited = malloc(500);
    start_allocating_threads();
    for (int i = 0, status; i < 20; i++) {
        if (fork() == 0) {
            free(inherited);
            after();
            _exit(0);
        }
        if (wait(&status) < 0 || status)
            errx(1, "a child failed");
    }
    free(inherited);
}

static void close_everything(void)
{
    for (int fd = 0; fd < 1024; fd++)
        close(fd);
    after();
    if (fork() == 0) {
        after();
        _exit(open("/dev/null", O_RDONLY));
    }
    int status;
    wait(&status);
    exit(status + open("/dev/null", O_RDONLY));
}

static void crash(void)
{
    after();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    raise(SIGSEGV);
}

/* As the kernel does when memory runs out, and perhaps in the middle of a record. */
static void be_killed(void)
{
    after();
    start_allocating_threads();
    usleep(20000);
    raise(SIGKILL);
}

/* It goes on when the file "go" exists, with more blocks than memgazer's buffer holds. */
static void outlive(void)
{
    puts("ready");
    fflush(stdout);
    while (access("go", F_OK) != 0)
        usleep(1000);
    for (int i = 0; i < 1000000; i++)
        free(sink = malloc(100000));
    if (fork() == 0)
        execlp("echo", "echo", "done", NULL);
    wait(NULL);
}

static void handle(int signal)
{
    after();
}

static void in_handler(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){stack, 0, sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

static void leave_coroutine(void)
{
    /* What an unwinder finds beyond this frame leads into the unmapped page. */
    void **frame = __builtin_frame_address(0);
    frame[0] = (char *)frame + 4096;
    frame[1] = (void *)0x123456;
    after();
    _exit(0);
}

static void on_small_stack(void)
{
    enum { BYTES = 8192 };
    static ucontext_t context;
    char *stack = mmap(NULL, 3L * BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + BYTES, BYTES, PROT_READ | PROT_WRITE);
    getcontext(&context);
    context.uc_stack = (stack_t){stack + BYTES, 0, BYTES};
    makecontext(&context, leave_coroutine, 0);
    setcontext(&context);
}

static void with_realigned_stack(void)
{
    volatile int bytes = 100;
    _Alignas(64) char aligned[64];
    sink = aligned;
    sink = __builtin_alloca(bytes);
    after();
    sink = NULL;
}

/* Each function is called for the first time while the loader has an error to tell. */
static void fail_to_load(void)
{
    void *(*cxx_new)(size_t) = dlsym(RTLD_DEFAULT, "_Znwm");
    sink = dlopen("no-such-library.so", RTLD_NOW);
    sink = strdup(program_invocation_name);
    sink = aligned_alloc(64, 64);
    sink = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sink = cxx_new ? cxx_new(8) : NULL;
    const char *error = dlerror();
    puts(error ? error : "no error");
}

static void scribble(void)
{
    after();
    usleep(100000);
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        char *rest, *start = (char *)strtoul(line, &rest, 16), *end = (char *)strtoul(rest + 1, NULL, 16);
        for (char *at = start; strstr(line, "memgazer-ring") && at < end; at++)
            *at = (char)random();
    }
    usleep(100000);
    after();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"plain", after},        {"fork", fork_among_threads},  {"close", close_everything},
                 {"crash", crash},        {"killed", be_killed},         {"outlive", outlive},
                 {"handler", in_handler}, {"coroutine", on_small_stack}, {"realigned", with_realigned_stack},
                 {"scribble", scribble},  {"dlerror", fail_to_load}};
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            return 0;
        }
    }
    errx(2, "usage: heap_hazards CASE");
}
