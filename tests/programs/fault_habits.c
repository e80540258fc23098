/* fault_habits HABIT: pages in one of the ways that memgazer should speak of, or in its healthy twin's. */
#include <err.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, MIB = 1 << 20 };

static char *map(long bytes, int flags)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (start == MAP_FAILED)
        err(1, "mmap");
    return start;
}

__attribute__((noinline)) static void fill(volatile char *start, long bytes)
{
    for (long offset = 0; offset < bytes; offset += PAGE)
        start[offset] = 1; /* fill's store */
}

static void churn(void)
{
    for (int round = 0; round < 16; round++) {
        char *buffer = map(4L * MIB, 0);
        fill(buffer, 4L * MIB);
        munmap(buffer, 4L * MIB);
    }
}

/* Blocks above 32 MiB, which is the most that malloc's own threshold for mmap rises to. */
static void large_blocks(void)
{
    for (int round = 0; round < 6; round++) {
        char *buffer = malloc(40L * MIB);
        if (!buffer)
            err(1, "malloc");
        fill(buffer, 40L * MIB);
        free(buffer);
    }
}

static void trim(void)
{
    char *buffer = map(4L * MIB, 0);
    for (int round = 0; round < 16; round++) {
        fill(buffer, 4L * MIB);
        madvise(buffer, 4L * MIB, MADV_DONTNEED);
    }
}

static void reuse(void)
{
    char *buffer = map(4L * MIB, 0);
    for (int round = 0; round < 16; round++)
        fill(buffer, 4L * MIB);
}

static void large(void)
{
    fill(map(64L * MIB, 0), 64L * MIB);
}

static void prefaulted(void)
{
    fill(map(64L * MIB, MAP_POPULATE), 64L * MIB);
}

static void scattered(void)
{
    volatile char *table = map(1024L * MIB, 0);
    uint64_t state = 1;
    for (int i = 0; i < 6000; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        table[state >> 34] = 1; /* scattered's store */
    }
}

static void fork_and(long written_bytes)
{
    char *data = map(24L * MIB, MAP_POPULATE);
    if (fork() == 0) {
        fill(data, written_bytes);
        _exit(0);
    }
    wait(NULL);
}

static void fork_writes(void)
{
    fork_and(24L * MIB);
}

static void workers(void)
{
    for (int worker = 0; worker < 3; worker++)
        fork_writes();
}

static void fork_spares(void)
{
    fork_and(MIB);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } habits[] = {{"churn", churn},
                  {"large_blocks", large_blocks},
                  {"trim", trim},
                  {"workers", workers},
                  {"reuse", reuse},
                  {"large", large},
                  {"prefaulted", prefaulted},
                  {"scattered", scattered},
                  {"fork_writes", fork_writes},
                  {"fork_spares", fork_spares}};
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    for (size_t i = 0; argc == 2 && i < sizeof habits / sizeof *habits; i++) {
        if (!strcmp(argv[1], habits[i].name)) {
            habits[i].run();
            return 0;
        }
    }
    errx(2, "usage: fault_habits HABIT");
}
