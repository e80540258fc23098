/* tag_cases CASE: read_first reads only blocks that allocate_first made, and read_second only those of
 * allocate_second, whatever else the case does. Each reads for 60 ms of CPU time. */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BYTES = 4000, MAPPED_BYTES = 1 << 20, GROWN_BYTES = 64 << 20, READ_NS = 60000000, TURNS = 200000 };

static void *allocate_first(size_t bytes)
{
    return malloc(bytes);
}

static void *allocate_second(void *old, size_t bytes)
{
    return old ? realloc(old, bytes) : malloc(bytes);
}

static long cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

#define DEFINE_READER(name)                                                                                  \
    static void *name(void *block)                                                                           \
    {                                                                                                        \
        void *volatile *link = block;                                                                        \
        *link = block;                                                                                       \
        for (long end_ns = cpu_ns() + READ_NS; cpu_ns() < end_ns;)                                           \
            for (int i = 0; i < TURNS; i++)                                                                  \
                link = *link;                                                                                \
        return block;                                                                                        \
    }
DEFINE_READER(read_first)
DEFINE_READER(read_second)

static void reuse(void)
{
    void *first = read_first(allocate_first(BYTES));
    free(first);
    void *second = read_second(allocate_second(NULL, BYTES));
    if (second != first)
        errx(1, "the address was not used again");
    free(second);
}

/* The block is a mapping of its own, which mremap moves. */
static void grow(void)
{
    void *first = read_first(allocate_first(MAPPED_BYTES));
    char *grown = allocate_second(first, GROWN_BYTES);
    read_second(grown + GROWN_BYTES / 2);
    free(grown);
}

static void *allocate_and_end(void *unused)
{
    return allocate_second(NULL, BYTES);
}

static void in_threads(void)
{
    pthread_t reader, allocator;
    void *first = allocate_first(BYTES), *second;
    pthread_create(&reader, NULL, read_first, first);
    pthread_create(&allocator, NULL, allocate_and_end, NULL);
    pthread_join(allocator, &second);
    free(read_second(second));
    pthread_join(reader, NULL);
    free(first);
}

static void *first_for_a_child(void)
{
    void *first = allocate_first(BYTES);
    if (fork() == 0)
        _exit(!read_first(first));
    return first;
}

static void across_fork(void)
{
    void *first = first_for_a_child();
    free(read_second(allocate_second(NULL, BYTES)));
    wait(NULL);
    free(first);
}

/* The parent gives the address to another block while the child still has the first. */
static void reuse_in_parent(void)
{
    free(first_for_a_child());
    free(read_second(allocate_second(NULL, BYTES)));
    wait(NULL);
}

static void second_alone(void)
{
    free(read_second(allocate_second(NULL, BYTES)));
}

static void first_and_exec(void)
{
    read_first(allocate_first(BYTES));
    execl("/proc/self/exe", "tag_cases", "second", NULL);
    err(1, "exec");
}

/* Without random addresses, both programs have their blocks in the same place. */
static void across_exec(void)
{
    personality(ADDR_NO_RANDOMIZE);
    execl("/proc/self/exe", "tag_cases", "first", NULL);
    err(1, "exec");
}

static void read_mapping_named(const char *name)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    while (maps && fgets(line, sizeof line, maps))
        if (strstr(line, name)) {
            const volatile char *start = (char *)strtoul(line, NULL, 16);
            for (long end_ns = cpu_ns() + READ_NS; cpu_ns() < end_ns;)
                for (int i = 0; i < TURNS; i++)
                    (void)start[i % 64];
            fclose(maps);
            return;
        }
    errx(1, "%s is not mapped", name);
}

/* As the loader does, and libc when the shim calls it. */
static void read_the_shim(void)
{
    free(allocate_first(BYTES));
    read_mapping_named("libmemgazer-heap.so");
    read_mapping_named("memgazer-ring");
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"reuse", reuse},
                 {"realloc", grow},
                 {"threads", in_threads},
                 {"fork", across_fork},
                 {"diverge", reuse_in_parent},
                 {"exec", across_exec},
                 {"first", first_and_exec},
                 {"second", second_alone},
                 {"shim", read_the_shim}};
    for (size_t i = 0; argc == 2 && i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            return 0;
        }
    errx(2, "usage: tag_cases CASE");
}
