/* fault_sites FILE: a known number of faults in each of several functions and mappings. FILE must have 800
 * pages. Each function below makes one fault for each page that it is given. */
#include <alloca.h>
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PAGE = 4096 };

#define APART __attribute__((noinline, noclone)) /* NOLINT(clang-diagnostic-unknown-attributes): gcc's */
#define WRITER(name)                                                                                         \
    APART static void name(volatile char *start, long pages)                                                 \
    {                                                                                                        \
        for (long page = 0; page < pages; page++)                                                            \
            start[page * PAGE] = (char)__LINE__;                                                             \
    }

WRITER(write_anonymous)
WRITER(write_heap)
WRITER(write_bss)
WRITER(write_stack)
WRITER(write_file)
WRITER(write_shared)
WRITER(write_in_thread)
WRITER(write_for_two)

APART static void read_anonymous(const volatile char *start, long pages)
{
    for (long page = 0; page < pages; page++)
        (void)start[page * PAGE];
}

APART static void write_unrolled(volatile char *start, long pages)
{
    for (long page = 0; page < pages; page += 2)
        start[page * PAGE] = 1, start[(page + 1) * PAGE] = 1;
}

static char *map(long pages, int flags, int fd)
{
    char *start = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (start == MAP_FAILED)
        err(1, "mmap");
    return start;
}

APART static char *map_anonymous(long pages)
{
    return map(pages, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

APART static void use_stack(long pages)
{
    write_stack(alloca((pages + 2) * PAGE), pages);
    __asm__ volatile("");
}

static void *run_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "toucher");
    write_in_thread(map_anonymous(1200), 1200);
    return unused;
}

/* Their frames are of one size, so nothing but the return address tells them apart. */
APART static char *frequent_caller(char *next)
{
    write_for_two(next, 1);
    return next + PAGE;
}

APART static char *rare_caller(char *next)
{
    write_for_two(next + PAGE, 1);
    return next + PAGE;
}

/* Three calls to one: first in turns, and then each in a phase of its own. */
APART static void call_from_two_places(void)
{
    enum { TURNS = 8000 };
    char *frequent = map_anonymous(6L * TURNS), *rare = map_anonymous(2L * TURNS + 1);
    for (int call = 0; call < 8 * TURNS; call++) {
        if (call < 4 * TURNS ? call % 4 : call < 7 * TURNS)
            frequent = frequent_caller(frequent);
        else
            rare = rare_caller(rare);
    }
}

static char zeroed[1502 * PAGE];

int main(int argc, char **argv)
{
    if (argc != 2 || getpagesize() != PAGE)
        errx(2, "usage, with 4 KiB pages: fault_sites FILE");
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    write_anonymous(map_anonymous(4000), 4000);
    read_anonymous(map_anonymous(900), 900);
    write_unrolled(map_anonymous(400), 400);
    write_heap((char *)sbrk(1002L * PAGE) + PAGE, 1000);
    write_bss(zeroed + PAGE, 1500);
    use_stack(600);
    write_file(map(800, MAP_PRIVATE, open(argv[1], O_RDONLY)), 800);
    write_shared(map(700, MAP_SHARED | MAP_ANONYMOUS, -1), 700);
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, NULL) || pthread_join(thread, NULL))
        errx(1, "cannot run a thread");
    call_from_two_places();
}
