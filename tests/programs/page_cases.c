/* page_cases PAGES STEP...: does the steps in turn to one region of that many pages, at 0x200000000. Each
 * step that touches pages has a function of its own, and makes one fault for each page that is not mapped.
 *
 *   anon, huge, file=PATH    map it: in base pages, in transparent huge pages, or from a file, privately
 *   read, write              touch each page
 *   evict, fetch             page it out; bring it into the page cache or the swap cache
 *   run=COMMAND              wait for a shell command
 *   fork                     the child does the other steps, and the parent waits
 *   cpu=N                    move to that CPU
 *   thread=N                 start an idle thread on that CPU
 *   ready=PATH               write to that FIFO, and sleep for ever
 *   spin=PATH                write to that FIFO, and write to the first quarter for ever */
#include "arguments.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static char *const REGION = (char *)0x200000000; /* NOLINT(performance-no-int-to-ptr) */
static long page_bytes, region_bytes;

static void check(bool fine, const char *what)
{
    if (!fine)
        err(1, "%s", what);
}

static void map(const char *path, int advice)
{
    int fd = path ? open(path, O_RDONLY) : -1;
    int flags = MAP_PRIVATE | MAP_FIXED | (path ? 0 : MAP_ANONYMOUS);
    check(mmap(REGION, region_bytes, PROT_READ | PROT_WRITE, flags, fd, 0) == REGION, "mmap");
    madvise(REGION, region_bytes, advice);
    madvise(REGION, region_bytes, MADV_RANDOM); /* no reading ahead */
}

__attribute__((noinline)) static void read_pages(void)
{
    for (long offset = 0; offset < region_bytes; offset += page_bytes)
        (void)((volatile char *)REGION)[offset];
}

__attribute__((noinline)) static void write_pages(long bytes)
{
    for (long offset = 0; offset < bytes; offset += page_bytes)
        ((volatile char *)REGION)[offset] = 1;
}

static void go_on_in_child(void)
{
    int status;
    pid_t child = fork();
    check(child >= 0, "fork");
    if (child)
        exit(waitpid(child, &status, 0) != child || status);
}

static void move_to(const char *cpu)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(count_argument(cpu), &set);
    check(sched_setaffinity(0, sizeof set, &set) == 0, "sched_setaffinity");
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static pthread_barrier_t has_moved;

static void *idle_on(void *cpu)
{
    move_to(cpu);
    pthread_barrier_wait(&has_moved);
    return sleep_for_ever(NULL);
}

static void start_idle_thread(char *cpu)
{
    pthread_t thread;
    pthread_barrier_init(&has_moved, NULL, 2);
    check(pthread_create(&thread, NULL, idle_on, cpu) == 0, "pthread_create");
    pthread_barrier_wait(&has_moved);
}

static void stay(const char *fifo, bool spins)
{
    int fd = open(fifo, O_WRONLY);
    check(write(fd, "\n", 1) == 1 && close(fd) == 0, fifo);
    if (!spins)
        sleep_for_ever(NULL);
    for (;; usleep(1000)) {
        /* A page that the TLB holds is not marked as referenced again. A change of protection empties it. */
        mprotect(REGION, region_bytes, PROT_READ);
        mprotect(REGION, region_bytes, PROT_READ | PROT_WRITE);
        write_pages(region_bytes / 4);
    }
}

__attribute__((noinline)) static void do_step(char *value)
{
    const char *step = strsep(&value, "=");
    if (!strcmp(step, "anon") || !strcmp(step, "file"))
        map(value, MADV_NOHUGEPAGE);
    else if (!strcmp(step, "huge"))
        map(NULL, MADV_HUGEPAGE);
    else if (!strcmp(step, "read"))
        read_pages();
    else if (!strcmp(step, "write"))
        write_pages(region_bytes);
    else if (!strcmp(step, "evict") || !strcmp(step, "fetch"))
        check(madvise(REGION, region_bytes, *step == 'e' ? MADV_PAGEOUT : MADV_WILLNEED) == 0, step);
    else if (!strcmp(step, "fork"))
        go_on_in_child();
    else if (value && !strcmp(step, "run"))
        check(system(value) == 0, value); /* NOLINT(cert-env33-c) */
    else if (value && !strcmp(step, "cpu"))
        move_to(value);
    else if (value && !strcmp(step, "thread"))
        start_idle_thread(value);
    else if (value && (!strcmp(step, "ready") || !strcmp(step, "spin")))
        stay(value, *step == 's');
    else
        errx(2, "there is no step '%s'", step);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: page_cases PAGES STEP...");
    page_bytes = sysconf(_SC_PAGESIZE);
    region_bytes = count_argument(argv[1]) * page_bytes;
    for (int i = 2; i < argc; i++)
        do_step(argv[i]);
}
