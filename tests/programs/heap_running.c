/* heap_running CASE GO DONE: allocates, waits for a byte from the pipe GO, does the case, and writes to DONE.
 * It says "ready" first, and stays until GO has another byte. */
#include "arguments.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OLDER = 500, CACHE_ENTRIES = 30000, MIB = 1 << 20 };
enum { LATE_US = 1000000 }; /* far longer than probes take to come */

static void *older[OLDER], *cache[CACHE_ENTRIES], *passed[1000], *volatile sink;
static pthread_barrier_t barrier;

static void known(void)
{
    for (int i = 0; i < OLDER; i++)
        free(older[i]);
    for (int i = 0; i < 1000; i++)
        free(sink = malloc(100));
    sink = memset(malloc(MIB), 1, MIB);
    usleep(100000);
}

static void *produce(void *unused)
{
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 1000; i++)
        passed[i] = malloc(64);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void consume(void)
{
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 900; i++)
        free(passed[i]);
    sink = malloc(5);
}

/* Long enough that a busy machine's pauses are shorter than the leak detector's windows. */
static void serve(int is_cache)
{
    for (int i = 0; i < 2000; i++, usleep(4500)) {
        if (is_cache)
            free(cache[i]);
        cache[i] = malloc(1024); /* at request */
    }
}

static void load_allocator(void)
{
    void *library = dlopen("libmimalloc.so.2", RTLD_NOW);
    void *(*its_malloc)(size_t) = library ? (void *(*)(size_t))dlsym(library, "malloc") : NULL;
    if (!its_malloc)
        errx(1, "%s", dlerror());
    usleep(LATE_US);
    for (int i = 0; i < 100; i++)
        sink = its_malloc(77);
}

static void in_child(void)
{
    if (fork() == 0) {
        usleep(LATE_US);
        for (int i = 0; i < 100; i++)
            sink = malloc(33);
        _exit(0);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: heap_running CASE GO DONE");
    const char *name = argv[1];
    for (int i = 0; i < OLDER; i++)
        older[i] = memset(malloc(1000), 1, 1000);
    for (int i = 0; i < CACHE_ENTRIES; i++)
        cache[i] = memset(malloc(1024), 1, 1024);
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, produce, NULL);
    int go = open(argv[2], O_RDWR), done = open(argv[3], O_RDWR);
    char byte;
    if (write(STDOUT_FILENO, "ready\n", 6) != 6 || read(go, &byte, 1) != 1)
        return 1;
    if (!strcmp(name, "known"))
        known();
    else if (!strcmp(name, "pass"))
        consume();
    else if (!strcmp(name, "leak") || !strcmp(name, "cache"))
        serve(*name == 'c');
    else if (!strcmp(name, "load"))
        load_allocator();
    else if (!strcmp(name, "fork"))
        in_child();
    return write(done, "\n", 1) != 1 || read(go, &byte, 1) != 1;
}
