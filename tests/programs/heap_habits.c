/* heap_habits HABIT [MILLISECONDS]: a way of using the heap that deserves a finding, or its healthy twin. */
#include "arguments.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

enum { BUFFER_BYTES = 4096, CACHE_ENTRIES = 400, MIB = 1 << 20 };

static long duration_ms = 2500;
static void *volatile sink;

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static char *read_request(long number)
{
    return memset(malloc(BUFFER_BYTES), (int)number, BUFFER_BYTES); /* at request */
}

/* Ten requests come each millisecond, however late it wakes. */
static void serve(void (*finish)(long number, char *request))
{
    long start = now_ms();
    for (long number = 0; number < duration_ms * 10; number++) {
        finish(number, read_request(number));
        if (number / 10 > now_ms() - start)
            usleep(1000);
    }
}

static void lose_one_in_ten(long number, char *request)
{
    if (number % 10)
        free(request);
}

static void *xmalloc(size_t bytes)
{
    void *block = malloc(bytes);
    if (!block)
        abort();
    return block;
}

static void lose_a_copy(long number, char *request)
{
    sink = memcpy(xmalloc(BUFFER_BYTES / 8), request, BUFFER_BYTES / 8);
    free(request);
}

static void cache_one_in_ten(long number, char *request)
{
    static char *cache[CACHE_ENTRIES];
    char **entry = number % 10 ? &request : &cache[number / 10 % CACHE_ENTRIES];
    free(*entry);
    *entry = request;
}

static void flush_in_batches(long number, char *request)
{
    static char *batch[3000];
    batch[number % 3000] = request;
    for (int i = 0; number % 3000 == 2999 && i < 3000; i++)
        free(batch[i]);
}

static void load_then_serve(long number, char *request)
{
    if (number > duration_ms * 6)
        free(request);
}

static void keep_until_the_end(long number, char *request)
{
    static char *last;
    *(char **)request = last;
    for (last = request; number == duration_ms * 10 - 1 && last; free(request))
        last = *(char **)(request = last);
}

static void churn(void)
{
    for (int i = 0; i < 2000000; i++)
        free(sink = malloc(64)); /* at churn */
}

static void grow(int doubles)
{
    char *text = NULL;
    for (size_t length = 64, room = 0; length < (size_t)4 * MIB; length += 64) {
        if (length > room)
            text = realloc(text, room = doubles ? 2 * length : length); /* at grow */
        memset(text + length - 64, 'x', 64);
    }
    free(text);
}

/* 64 MiB is never touched, the allocator cannot give 30 MiB back, and 16 MiB is no heap. */
static void gap(void)
{
    static char data[16 * MIB], *blocks[32 * 1024];
    sink = memset(data, 1, sizeof data);
    sink = malloc((size_t)64 * MIB);
    for (int i = 0; i < 32 * 1024; i++)
        blocks[i] = memset(malloc(1000), 1, 1000);
    for (int i = 0; i < 32 * 1024; i++)
        if (i % 16 != 15)
            free(blocks[i]);
    usleep(duration_ms * 1000);
}

static void hoard(void)
{
    while ((sink = malloc(MIB)))
        memset(sink, 1, MIB);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*finish)(long number, char *request);
    } servers[] = {{"leak", lose_one_in_ten},      {"lose", lose_a_copy},     {"cache", cache_one_in_ten},
                   {"sawtooth", flush_in_batches}, {"load", load_then_serve}, {"build", keep_until_the_end}};
    const char *habit = argc > 1 ? argv[1] : "";
    duration_ms = argc > 2 ? count_argument(argv[2]) : duration_ms;
    for (size_t i = 0; i < sizeof servers / sizeof *servers; i++)
        if (!strcmp(habit, servers[i].name))
            serve(servers[i].finish);
    if (!strcmp(habit, "churn"))
        churn();
    else if (!strcmp(habit, "creep") || !strcmp(habit, "double"))
        grow(*habit == 'd');
    else if (!strcmp(habit, "gap"))
        gap();
    else if (!strcmp(habit, "hoard"))
        hoard();
    return 0;
}
