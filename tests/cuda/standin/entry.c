/* The exported entry points of the stand-in for libcuda.so.1. */
#include "state.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdlib.h>

enum need { NOTHING, DRIVER, CONTEXT };
enum { LAUNCH = 307, LAUNCH_PTSZ = 442, LAUNCH_EX = 652, LAUNCH_EX_PTSZ = 653, SPIN_NS = 150000 };

_Thread_local struct caller caller;
bool initialized;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct observer *_Atomic watcher;

void standin_observe(const struct observer *observer)
{
    watcher = observer;
}

void emit(const union record *record)
{
    if (watcher)
        watcher->record(record);
}

void announce(uint32_t id, CUcontext context)
{
    struct caller interrupted = caller;
    pthread_mutex_unlock(&lock);
    if (watcher)
        watcher->resource(id, context);
    pthread_mutex_lock(&lock);
    caller = interrupted;
}

void inject(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    pthread_mutex_unlock(&lock);
    void *library = path && *path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    if (initialize)
        initialize();
    pthread_mutex_lock(&lock);
}

void take_time(uint64_t duration_ns)
{
    caller.return_ns = later(caller.return_ns, clock_ns(CLOCK_MONOTONIC)) + duration_ns;
}

void *new_zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        err(2, "the stand-in driver");
    return memory;
}

/* Sleeps wake late, so the last stretch is spun. */
static void wait_until(uint64_t end_ns)
{
    for (uint64_t now_ns; end_ns && (now_ns = clock_ns(CLOCK_MONOTONIC)) < end_ns;) {
        uint64_t wake_ns = end_ns - SPIN_NS;
        struct timespec wake = {wake_ns / 1000000000, wake_ns % 1000000000};
        if (now_ns < wake_ns)
            clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    }
}

static void tell(uint32_t id, struct api_call *call, int site)
{
    call->site = site;
    call->context = caller.context;
    call->context_id = caller.context ? caller.context->id : 0;
    if (watcher)
        watcher->api(id, call);
}

static CUresult enter(uint32_t id, struct api_call *call, enum need need, bool per_thread)
{
    static _Atomic uint32_t calls;
    const CUfunction *words = call->parameters;
    if (id == LAUNCH || id == LAUNCH_PTSZ || id == LAUNCH_EX || id == LAUNCH_EX_PTSZ)
        call->kernel = words[id >= LAUNCH_EX];
    call->correlation = ++calls;
    tell(id, call, API_ENTER);
    caller = (struct caller){caller.context, per_thread, call->correlation};
    pthread_mutex_lock(&lock);
    if (need >= DRIVER && !initialized)
        return CUDA_NOT_INITIALIZED;
    return need == CONTEXT && !(caller.context && caller.context->id) ? CUDA_INVALID_CONTEXT : CUDA_SUCCESS;
}

static void leave(uint32_t id, struct api_call *call)
{
    pthread_mutex_unlock(&lock);
    wait_until(caller.return_ns);
    tell(id, call, API_EXIT);
}

#define AS_FIELD(type, name) type name;
#define AS_ARGUMENT(type, name) , name
#define ARGUMENTS(...) BUT_FIRST(EACH(AS_ARGUMENT, __VA_ARGS__))

#define BODY(symbol, id, need, per_thread, fields, work)                                                     \
    CUresult result = CUDA_SUCCESS;                                                                          \
    struct api_call call = {0, symbol, fields, &result, .client_data = &(uint64_t){0}};                      \
    result = enter(id, &call, need, per_thread) ?: work;                                                     \
    leave(id, &call);                                                                                        \
    return result;

#define ENTRY(symbol, name, id, need, per_thread, ...)                                                       \
    __attribute__((visibility("default"))) CUresult symbol(PARAMETERS(__VA_ARGS__))                          \
    {                                                                                                        \
        struct {                                                                                             \
            EACH(AS_FIELD, __VA_ARGS__)                                                                      \
        } fields = {ARGUMENTS(__VA_ARGS__)};                                                                 \
        BODY(#symbol, id, need, per_thread, &fields, do_##name(ARGUMENTS(__VA_ARGS__)))                      \
    }

#define CALL(name, id, need, ...) ENTRY(name, name, id, need, false, __VA_ARGS__)
#define STREAM_CALL(name, id, suffix, suffix_id, ...)                                                        \
    ENTRY(name, name, id, CONTEXT, false, __VA_ARGS__)                                                       \
    ENTRY(name##suffix, name, suffix_id, CONTEXT, true, __VA_ARGS__)
#include "../calls.h" // NOLINT(readability-duplicate-include)

CUresult cuCtxSynchronize(void)
{
    BODY("cuCtxSynchronize", 17, CONTEXT, false, NULL, do_cuCtxSynchronize())
}
